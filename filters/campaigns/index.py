"""Find the fingerprints that a text contains, in a time that does not grow with their number.

Each fingerprint signs the table's slots for its hashes. A text's hashes then vote for those who
signed, and only the few with the most votes are compared.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from postlion.filters.campaigns.fingerprint import FINGERPRINT, OPENING_SAMPLE, SAMPLE
from postlion.filters.campaigns.skeleton import Hashes

REPORT = np.dtype(
    [("id", "<i8"), ("taught_at", "<f8"), ("by_operator", "?"), ("fingerprint", FINGERPRINT)]
)

_SLOTS_PER_REPORT, _FEWEST_SLOTS = 64, 1 << 18
_FEWEST_VOTES, _COMPARED = 4, 3
_LEAST_SHARE, _LEAST_OF_OPENING = 0.5, 0.45
_UNSIGNED = 0


class Index(NamedTuple):
    reports: NDArray[Any]  # Of REPORT, oldest first.
    table: NDArray[np.uint32]  # In each slot, a report's place from 1.

    @classmethod
    def of(cls, reports: NDArray[Any]) -> Self:
        """Where two reports want a slot, the newer has it."""
        reports = reports[reports["fingerprint"]["is_telling"]]
        slots = max(1 << (_SLOTS_PER_REPORT * len(reports)).bit_length(), _FEWEST_SLOTS)
        table = np.full(slots if len(reports) else 1, _UNSIGNED, np.uint32)
        hashes = reports["fingerprint"]["hashes"]
        signers = np.arange(1, len(reports) + 1, dtype=np.uint32).repeat(SAMPLE + OPENING_SAMPLE)
        np.maximum.at(table, (hashes & (len(table) - 1)).ravel(), signers)
        return cls(reports, table)

    def contained_in(self, hashes: Hashes) -> Iterator[tuple[Any, float]]:
        """Reports, each with the share of its sample that was found. The hashes must be sorted."""
        votes = self.table.take(hashes & (len(self.table) - 1))
        votes.sort()
        votes = votes[votes.searchsorted(np.uint32(_UNSIGNED), "right") :]
        later = votes[_FEWEST_VOTES - 1 :]
        surplus = later[later == votes[: len(later)]].tolist()
        if not surplus:
            return
        samples = self.reports["fingerprint"]["hashes"]
        for place, _ in Counter(surplus).most_common()[:_COMPARED]:
            sample = samples[place - 1]
            found = (hashes.take(hashes.searchsorted(sample), mode="clip") == sample).tobytes()
            share = found.count(1, 0, SAMPLE) / SAMPLE
            # A footer that is not known for one can fill the sample, but not its opening.
            of_opening = found.count(1, SAMPLE) / OPENING_SAMPLE
            if share >= _LEAST_SHARE and of_opening >= _LEAST_OF_OPENING:
                yield self.reports[place - 1], share
