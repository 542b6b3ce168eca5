"""The chain, its filters' options and the thresholds, as the YAML file gives them."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from postlion.filters.campaigns.options import CampaignOptions
from postlion.filters.learning_settings import CorrectionSettings
from postlion.filters.payload.options import AttachmentsOptions, ClamavOptions, ImagesOptions
from postlion.filters.plugins import PluginOptions, find_plugin
from postlion.filters.policy.options import (
    ListsOptions,
    RecipientRules,
    RepliesOptions,
    SenderLists,
)
from postlion.filters.policy.options import Thresholds as Thresholds
from postlion.filters.sender.addresses import Party
from postlion.filters.sender.options import (
    AuthOptions,
    DnsblOptions,
    DnsSettings,
    ImpersonationOptions,
)
from postlion.store.settings import Settings, StoreSettings, beside_config


class GtubeOptions(Settings):
    """Gives 1000 points to the standard test string, for trying an installation."""

    filter: Literal["gtube"] = "gtube"


class TsvmNbOptions(Settings):
    """The fast path: a linear model over the text and the sender's headers."""

    filter: Literal["tsvm-nb"] = "tsvm-nb"
    variant: Literal["default", "paper"] = Field(
        "default", description="What `postlion train` fits; `paper` is the method as published."
    )


class DbnSvddOptions(Settings):
    """The novelty check: marks mail unlike any that was trained on, and gives no points."""

    filter: Literal["dbn-svdd"] = "dbn-svdd"
    outliers: float = Field(
        0.01,
        strict=True,
        gt=0,
        le=0.5,
        description="The share of the training mail that may count as novel: the paper's ν.",
    )


class DeepOptions(Settings):
    unsure: list[Annotated[float, Field(strict=True)]] = Field(
        [-6, 9],
        description="Mail comes here if it is novel, or the fast path's score is in this range.",
    )

    @field_validator("unsure")
    @classmethod
    def _is_a_range(cls, band: list[float]) -> list[float]:
        if len(band) != 2 or band[0] > band[1]:
            raise ValueError("give the lowest score and then the highest, such as [-6, 9]")
        return band


class SdaOptions(DeepOptions):
    """The light deep path: a stacked denoising autoencoder over words."""

    filter: Literal["sda"] = "sda"
    messages: int = Field(
        8_000, strict=True, ge=10, description="The most labelled messages that it is fitted on."
    )
    pretraining_messages: int = Field(
        2_000,
        strict=True,
        ge=0,
        description="The most labelled messages that pre-training reads, beside --unlabelled.",
    )
    epochs: int = Field(10, strict=True, ge=1, description="The most passes of fine-tuning.")


class ErnieCapsNetOptions(DeepOptions):
    """The heavy deep path: a pretrained transformer under a capsule network."""

    filter: Literal["ernie-capsnet"] = "ernie-capsnet"
    encoder: str = Field(
        "nghuyong/ernie-3.0-nano-zh",
        description="A BERT-like model: its name at Hugging Face, or its folder.",
    )
    layers: int | None = Field(
        None, strict=True, ge=1, description="Keep only the encoder's first layers. null: all."
    )
    tokens: int = Field(
        128, strict=True, ge=16, le=512, description="How much of a message it reads."
    )
    activation: Literal["gelu", "squash", "relu", "elu"] = Field(
        "gelu", description="The function inside the capsules' routing."
    )
    messages: int = Field(
        10_000, strict=True, ge=10, description="The most labelled messages that it is fitted on."
    )
    epochs: int = Field(3, strict=True, ge=1, description="The most passes of fine-tuning.")

    @field_validator("encoder")
    @classmethod
    def _folder_beside_config(cls, encoder: str, info: ValidationInfo) -> str:
        folder = beside_config(Path(encoder), info)
        return str(folder) if os.path.isdir(folder) else encoder  # noqa: PTH112


class DisguiseOptions(Settings):
    """Adds up to 4.5 points for disguised words and contacts, and for hidden text."""

    filter: Literal["disguise"] = "disguise"


def _name_as_mapping(entry: object) -> object:
    entry = {"filter": entry} if isinstance(entry, str) else entry
    name = entry.get("filter") if isinstance(entry, dict) else None
    if isinstance(entry, dict) and isinstance(name, str) and name not in _OWN and find_plugin(name):
        options = {key: value for key, value in entry.items() if key != "filter"}
        return {"filter": "plugin", "name": name, "options": options}
    return entry


FilterOptions = Annotated[
    GtubeOptions
    | TsvmNbOptions
    | DbnSvddOptions
    | SdaOptions
    | ErnieCapsNetOptions
    | DisguiseOptions
    | AuthOptions
    | DnsblOptions
    | ImpersonationOptions
    | AttachmentsOptions
    | ClamavOptions
    | ImagesOptions
    | RepliesOptions
    | ListsOptions
    | CampaignOptions
    | PluginOptions,
    Field(discriminator="filter"),
    BeforeValidator(_name_as_mapping),
]
_OWN = {options.model_fields["filter"].default for options in get_args(get_args(FilterOptions)[0])}
# Each of these would be wasted behind the filters that read its finding.
_READERS = {"auth": ("impersonation", "replies", "lists"), "images": ("tsvm-nb", "dnsbl")}


class ChainSettings(StoreSettings, SenderLists):
    thresholds: Thresholds = Field(default_factory=Thresholds)
    chain: list[FilterOptions] = Field(
        [
            "gtube",
            "tsvm-nb",
            "dbn-svdd",
            "sda",
            "disguise",
            "attachments",
            "replies",
            "lists",
            "campaign",
        ],
        validate_default=True,
        description="The filters, in order. An entry is a name, or `{filter: name, ...options}`.",
    )
    recipients: dict[Party, RecipientRules] = Field(
        {}, description="Lists and thresholds for a local address or a whole domain."
    )
    dns: DnsSettings = Field(
        default_factory=DnsSettings, description="How `auth` and `dnsbl` query DNS."
    )
    filter_timeout: float = Field(
        5,
        strict=True,
        gt=0,
        description="Seconds that a message may wait for its slow filters, all together.",
    )
    filter_queue: int = Field(
        32,
        strict=True,
        ge=1,
        description="How many messages a worker holds for the deep path. Any more go without.",
    )
    corrections: CorrectionSettings = Field(default_factory=CorrectionSettings)
    subject_tag: str = Field(
        "",
        max_length=40,
        description='Put before the subject of spam, such as "[SPAM]". It breaks DKIM signatures.',
    )

    @property
    def campaign(self) -> CampaignOptions | None:
        return next((entry for entry in self.chain if isinstance(entry, CampaignOptions)), None)

    @property
    def has_lists(self) -> bool:
        return any(lists.allow or lists.block for lists in (self, *self.recipients.values()))

    @field_validator("recipients")
    @classmethod
    def _names_are_whole(cls, rules: dict[str, RecipientRules]) -> dict[str, RecipientRules]:
        for key in rules:
            if not {".", "@"} & set(key):
                raise ValueError(f"{key} is not an address or a domain; write {key}@example.org")
        return rules

    @model_validator(mode="after")
    def _lists_are_applied(self) -> Self:
        if self.has_lists and not any(options.filter == "lists" for options in self.chain):
            raise ValueError("allow or block is set, but nothing applies it; add lists to chain")
        return self

    @field_validator("chain")
    @classmethod
    def _readers_last(cls, chain: list[FilterOptions]) -> list[FilterOptions]:
        names = [options.filter for options in chain]
        for place, name in enumerate(names):
            for reader in _READERS.get(name, ()):
                if reader in names[:place]:
                    raise ValueError(f"{reader} uses what {name} finds; put {name} before it")
        return chain

    @field_validator("chain")
    @classmethod
    def _each_filter_once(cls, chain: list[FilterOptions]) -> list[FilterOptions]:
        names = [o.name if isinstance(o, PluginOptions) else o.filter for o in chain]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{name} is listed twice and would count double; remove one")
        return chain

    @field_validator("chain")
    @classmethod
    def _deep_path_last(cls, chain: list[FilterOptions]) -> list[FilterOptions]:
        names = [options.filter for options in chain]
        for place, options in enumerate(chain):
            if isinstance(options, DeepOptions):
                if "tsvm-nb" not in names[:place]:
                    raise ValueError(f"{options.filter} corrects tsvm-nb; put tsvm-nb before it")
                if "dbn-svdd" in names[place:]:
                    raise ValueError(f"dbn-svdd sends mail to {options.filter}; put it earlier")
        return chain

    @field_validator("subject_tag")
    @classmethod
    def _one_line(cls, tag: str) -> str:
        if not tag.isprintable():
            raise ValueError("it holds a line break or control character; use plain text")
        return tag.strip()
