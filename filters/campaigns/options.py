"""The `campaign` filter's entry in the chain."""

from typing import Literal

from pydantic import Field

from postlion.store.settings import Settings

_DAY = 86_400


class CampaignOptions(Settings):
    """Tags the variants of reported spam. It runs after the other filters, wherever it stands."""

    filter: Literal["campaign"] = "campaign"
    days: float = Field(
        30, strict=True, gt=0, description="How long after a report its variants are tagged."
    )

    def expired_before(self, now: float) -> float:
        return now - self.days * _DAY
