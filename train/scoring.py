"""Score labelled mail through the chain, in a way that cannot flatter the model."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from postlion import PostlionError
from postlion.filters.chain import Chain
from postlion.filters.deep import CONTENT_MODELS
from postlion.filters.loading import active_version
from postlion.filters.settings import ChainSettings
from postlion.filters.starter_model import starter_version
from postlion.filters.verdict import Action, Verdict
from postlion.mail.delivery import without_report_wrapper
from postlion.mail.envelope import Envelope
from postlion.mail.folders import Role
from postlion.mail.stored import StoredMessage
from postlion.train import seen
from postlion.train.corrections import Teacher
from postlion.train.examples import Flags, Floats
from postlion.train.progress import Progress
from postlion.train.reading import read_corpus


@dataclass(frozen=True)
class Scored:
    model: str
    sources: list[str]
    scores: Floats
    actions: list[Action]
    is_spam: Flags
    is_chinese: Flags
    cross_validated: int  # How many were training mail.
    left_out: Counter[str]

    def notes(self) -> list[str]:
        notes = [f"Left out {count:,}: {reason}." for reason, count in self.left_out.items()]
        if self.cross_validated:
            notes.append(
                f"{self.cross_validated:,} of these {len(self.scores):,} messages were used in "
                "training, so they count with their cross-validated scores from the fast path."
            )
        return notes


def score_mail(
    settings: ChainSettings, listed: Sequence[StoredMessage], progress: Progress
) -> Scored:
    version, chain = active_version(settings), Chain(settings)
    corrected = {entry.identity: Role.NEITHER for entry in Teacher(settings).corrected()}
    advance = progress("Reading mail", len(listed))
    corpus = read_corpus(listed, settings.subject_tag, advance=advance, corrected=corrected)
    digests = [example.text_digest for example in corpus.examples.all]
    held_out = seen.held_out_scores(version, digests)
    flattered = np.isnan(held_out) & ~np.isnan(seen.held_out_scores(starter_version(), digests))
    corpus.left_out["the starter's training mail"] = int(flattered.sum())
    advance = progress("Scoring", int((~flattered).sum()))

    async def judge_all() -> dict[int, Verdict]:
        verdicts = {}
        for row in np.flatnonzero(~flattered).tolist():
            if raw := corpus.stored[row].read():
                verdict = await chain.judge(Envelope(), without_report_wrapper(raw))
                verdicts[row] = _as_held_out(settings, verdict, held_out[row])._replace(findings=())
            advance(1)
        return verdicts

    verdicts = asyncio.run(judge_all())
    if not verdicts:
        reasons = "".join(f"; {n:,} left out: {why}" for why, n in (+corpus.left_out).items())
        raise PostlionError(f"there is no mail to measure on{reasons}")
    rows = list(verdicts)
    return Scored(
        version.name,
        [corpus.stored[row].source for row in rows],
        np.array([verdict.score for verdict in verdicts.values()]),
        [verdict.action for verdict in verdicts.values()],
        corpus.examples.is_spam[rows],
        corpus.examples.is_chinese[rows],
        int((~np.isnan(held_out[rows])).sum()),
        +corpus.left_out,
    )


def _as_held_out(settings: ChainSettings, verdict: Verdict, held_out: float) -> Verdict:
    content = [f.points for f in verdict.findings if f.filter in CONTENT_MODELS]
    if np.isnan(held_out) or not content:
        return verdict
    score, thresholds = round(verdict.score - sum(content) + held_out, 2), settings.thresholds
    if verdict.action is Action.REJECT and score >= (thresholds.reject or 0):
        return verdict._replace(score=score)
    return verdict._replace(
        score=score, action=Action.TAG if score >= thresholds.tag else Action.ACCEPT
    )
