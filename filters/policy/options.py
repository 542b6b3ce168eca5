"""The site's own rules, as the YAML file gives them."""

import re
from ipaddress import IPv4Network, IPv6Network
from typing import Annotated, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from postlion.filters.sender.addresses import parse_network, parse_party
from postlion.store.settings import Settings


class Thresholds(Settings):
    tag: float = Field(
        5, strict=True, description="From this score on, mail is marked as spam. 5 is 32 to 1."
    )
    quarantine: float | None = Field(
        None,
        strict=True,
        description="From this score on, mail that is not refused is held. null: never.",
    )
    reject: float | None = Field(
        15,
        strict=True,
        description="From this score on, mail that is not yet queued is refused. null: never.",
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        for level in ("quarantine", "reject"):
            if (score := getattr(self, level)) is not None and score < self.tag:
                raise ValueError(
                    f"{level} ({score:g}) is below tag ({self.tag:g}); "
                    f"raise {level}, lower tag, or set {level} to null"
                )
        return self


def _list_entry(value: object) -> str | IPv4Network | IPv6Network:
    if isinstance(value, str) and ("@" in value or not re.search(r"[:/]|^[\d.]+$", value)):
        return parse_party(value)
    return parse_network(value)


ListEntry = Annotated[str | IPv4Network | IPv6Network, PlainValidator(_list_entry)]


class SenderLists(Settings):
    allow: list[ListEntry] = Field(
        [], description="Addresses, domains and client networks whose mail is let in."
    )
    block: list[ListEntry] = Field(
        [], description="Addresses, domains and client networks whose mail is spam."
    )


class RecipientRules(SenderLists):
    thresholds: Thresholds | None = Field(
        None, description="Replaces all of the site's thresholds. null: those of the wider scope."
    )


class ListsOptions(Settings):
    """Applies `allow` and `block`, the site's and the recipients'. Idle while they are empty."""

    filter: Literal["lists"] = "lists"


class RepliesOptions(Settings):
    """Credits a reply to mail that a local user sent through the gateway."""

    filter: Literal["replies"] = "replies"
    credit: float = Field(6, strict=True, ge=0, description="Points taken off a reply's score.")
    days: int = Field(30, strict=True, ge=1, description="How long a sent message is remembered.")
