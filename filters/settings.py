"""The chain, its filters' options and the thresholds, as the YAML file gives them."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from postlion.store.settings import Settings, StoreSettings


class Thresholds(Settings):
    tag: float = Field(
        5, strict=True, description="From this score on, mail is marked as spam. 5 is 32 to 1."
    )
    reject: float | None = Field(
        15,
        strict=True,
        description="From this score on, mail that is not yet queued is refused. null: never.",
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.reject is not None and self.reject < self.tag:
            raise ValueError(
                f"reject ({self.reject:g}) is below tag ({self.tag:g}); "
                "raise reject, lower tag, or set reject to null"
            )
        return self


class GtubeOptions(Settings):
    """Gives 1000 points to the standard test string, for trying an installation."""

    filter: Literal["gtube"] = "gtube"


class TsvmNbOptions(Settings):
    """The fast path: a linear model over the text and the sender's headers."""

    filter: Literal["tsvm-nb"] = "tsvm-nb"
    variant: Literal["default", "paper"] = Field(
        "default", description="What `postlion train` fits; `paper` is the method as published."
    )


class DisguiseOptions(Settings):
    """Adds up to 4.5 points for disguised words and contacts, and for hidden text."""

    filter: Literal["disguise"] = "disguise"


def _name_as_mapping(entry: object) -> object:
    return {"filter": entry} if isinstance(entry, str) else entry


FilterOptions = Annotated[
    GtubeOptions | TsvmNbOptions | DisguiseOptions,
    Field(discriminator="filter"),
    BeforeValidator(_name_as_mapping),
]


class ChainSettings(StoreSettings):
    thresholds: Thresholds = Field(default_factory=Thresholds)
    chain: list[FilterOptions] = Field(
        ["gtube", "tsvm-nb", "disguise"],  # type: ignore[list-item]
        validate_default=True,
        description="The filters, in order. An entry is a name, or `{filter: name, ...options}`.",
    )
    subject_tag: str = Field(
        "",
        max_length=40,
        description='Put before the subject of spam, such as "[SPAM]". It breaks DKIM signatures.',
    )

    @field_validator("chain")
    @classmethod
    def _each_filter_once(cls, chain: list[FilterOptions]) -> list[FilterOptions]:
        names = [options.filter for options in chain]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{name} is listed twice and would count double; remove one")
        return chain

    @field_validator("subject_tag")
    @classmethod
    def _one_line(cls, tag: str) -> str:
        if not tag.isprintable():
            raise ValueError("it holds a line break or control character; use plain text")
        return tag.strip()
