"""The deep path: which mail takes it, and how a network's opinion corrects the score.

Content models see the same evidence, so adding their scores would count it twice. A deep filter's
points are what takes the content score so far to a new one, which is calibrated in its turn.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

from postlion.filters.passages import LONG_TEXT
from postlion.filters.sda import Sda
from postlion.filters.settings import ErnieCapsNetOptions, SdaOptions
from postlion.filters.verdict import Finding, Mark, ThreadFilter, points_of
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message
from postlion.store.models import StoredModel

NetworkOptions = SdaOptions | ErnieCapsNetOptions

_FAST_PATH = "tsvm-nb"
CONTENT_MODELS = (_FAST_PATH, "sda", "ernie-capsnet")


class Network(Protocol):
    def margin(self, text: str) -> float | None:
        """Above 0 if a normalised text is like spam. None when there is nothing to go on."""
        ...


def load_network(name: str, stored: StoredModel) -> Network:
    if name == "sda":
        return Sda.from_stored(stored)
    from postlion.filters.ernie_capsnet import ErnieCapsNet  # Slow to import.

    return ErnieCapsNet.from_stored(stored)


class Correction(NamedTuple):
    score_gain: float
    margin_gain: float
    bias: float

    def points(self, score: float, margin: float) -> float:
        return (self.score_gain - 1) * score + self.margin_gain * margin + self.bias


def stored_corrections(stored: StoredModel) -> list[Correction | None]:
    return [Correction(**gains) if gains else None for gains in stored.values["corrections"]]


def goes_deep(options: NetworkOptions, fast_score: float, is_novel: bool) -> bool:
    return is_novel or options.unsure[0] <= fast_score <= options.unsure[1]


class DeepFilter(ThreadFilter):
    def __init__(
        self, options: NetworkOptions, network: Network, corrections: Sequence[Correction | None]
    ) -> None:
        self.name = options.filter
        self.options = options
        self.network = network
        self.corrections = corrections  # Indexed by Message.is_chinese; None where it is no help.

    @classmethod
    def from_stored(cls, options: NetworkOptions, stored: StoredModel) -> Self | None:
        corrections = stored_corrections(stored)
        if not any(corrections):
            return None
        return cls(options, load_network(options.filter, stored), corrections)

    def wants(self, envelope: Envelope, message: Message, earlier: Sequence[Finding]) -> bool:
        fast = _fast_finding(earlier)
        return (
            fast is not None
            and goes_deep(self.options, fast.points, _is_novel(earlier))
            and self.corrections[message.is_chinese] is not None
        )

    def check(
        self, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding | None:
        margin = self.network.margin(message.normalised.text)
        fast, correction = _fast_finding(earlier), self.corrections[message.is_chinese]
        if margin is None or fast is None or correction is None:
            return None
        score = points_of(earlier, CONTENT_MODELS)
        points = correction.points(score, margin)
        if fast.points > 0 and len(message.normalised.text) >= LONG_TEXT:
            points = max(points, 0)  # A network reads only the opening, which may be padding.
        is_novel = _is_novel(earlier)
        reason = (
            f"a second look at {'novel' if is_novel else 'unsure'} mail: it reads like "
            f"{'spam' if margin > 0 else 'ham'} (content {score:+.1f} to {score + points:+.1f})"
        )
        return Finding(self.name, round(points, 2), reason, tag_only=fast.tag_only or is_novel)


def _fast_finding(earlier: Sequence[Finding]) -> Finding | None:
    return next((f for f in earlier if f.filter == _FAST_PATH and not f.failed), None)


def _is_novel(earlier: Sequence[Finding]) -> bool:
    return any(Mark.NOVEL in finding.marks for finding in earlier)
