"""Fit what follows the fast path: the novelty check, the networks, and their corrections.

The networks learn from four of the fast path's five folds. The fifth, which no model has seen when
it scores it, stops their training and then fits the corrections. Every sample here is bounded, so
time and memory do not grow with the mailbox. torch is imported only to fit a network.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from postlion.filters.dbn_svdd import NoveltyModel, character_mix
from postlion.filters.deep import (
    Correction,
    NetworkOptions,
    goes_deep,
    load_network,
    stored_corrections,
)
from postlion.filters.linear import LANGUAGES
from postlion.filters.settings import ChainSettings, DbnSvddOptions, SdaOptions
from postlion.mail.stored import StoredMessage
from postlion.store.models import StoredModel
from postlion.train.calibration import balanced
from postlion.train.duplicates import near_duplicate_groups
from postlion.train.examples import Examples, Flags, Indices
from postlion.train.plan import Plan
from postlion.train.reading import open_message
from postlion.train.stacking import fit_correction
from postlion.train.texts import Texts, opening, sample
from postlion.train.tsvm_nb import FastPathFit

if TYPE_CHECKING:
    from postlion.train.progress import Progress

_MOST_HELD_OUT = 10_000
_MOST_FOR_STOPPING = 600
_MOST_UNLABELLED = 20_000
_MOST_TRIMMED_TO_TRUST = 0.005


@dataclass
class DeepPathFit:
    models: dict[str, StoredModel] = field(default_factory=dict)  # Those that are new or changed.
    report: dict[str, Any] = field(default_factory=dict)


def fit_deep_path(
    settings: ChainSettings,
    plan: Plan,
    examples: Examples,
    fast: FastPathFit,
    unlabelled: Sequence[StoredMessage],
    progress: "Progress",
) -> DeepPathFit:
    fit = DeepPathFit()
    stages = _Stages(settings, examples, fast, progress, _held_out(plan, examples, fast))
    follows_a_refit = False
    for options in settings.chain:
        name = options.filter
        is_refitted = name in plan.refitted
        follows_a_refit |= is_refitted
        if not (is_refitted or name in plan.kept):
            continue
        if isinstance(options, DbnSvddOptions):
            model = stages.fit_novelty(options) if is_refitted else plan.kept[name]
            figures = stages.mark_novel(NoveltyModel.from_stored(model))
        elif isinstance(options, NetworkOptions):
            if is_refitted and len(set(examples.is_spam[stages.teaching])) < 2:
                fit.report[name] = {"untrained": "too little mail is left once some is held out"}
                continue
            model = stages.fit_network(options, unlabelled) if is_refitted else plan.kept[name]
            model, figures = stages.correct(options, model, refit=follows_a_refit)
        else:
            continue
        fit.models[name], fit.report[name] = model, figures
    return fit


def _held_out(plan: Plan, examples: Examples, fast: FastPathFit) -> Flags:
    """Mail that no network, old or new, learns from, and nothing like it."""
    held_out = np.ones(len(examples), bool)
    if {"sda", "ernie-capsnet"} & set(plan.refitted):
        held_out = fast.folds == 0
    if learned := [m.arrays["learned"] for m in plan.kept.values() if "learned" in m.arrays]:
        groups = near_duplicate_groups([example.signature for example in examples.all])
        is_learned = np.isin(_digests(examples), np.concatenate(learned))
        held_out &= ~np.isin(groups, groups[is_learned])
    return held_out


def _digests(examples: Examples) -> NDArray[np.uint64]:
    return np.array([example.text_digest for example in examples.all], np.uint64)


def hard_and_typical(rows: Indices, is_spam: Flags, fast: FastPathFit, most: int) -> Indices:
    """Half of each class's share is what the fast path found hardest, as such mail goes deep."""
    if len(rows) <= most:
        return rows
    chosen = []
    for label, sign in ((False, -1), (True, 1)):
        members = rows[is_spam[rows] == label]
        share = max(most // 2, most - (len(rows) - len(members)))
        hardest_first = members[np.argsort(sign * fast.held_out_scores[members], kind="stable")]
        chosen += [hardest_first[: share // 2], sample(hardest_first[share // 2 :], share // 2)]
    return np.concatenate(chosen)


class _Stages:
    """Takes the held-out mail through the chain, one stage after another, as serving would."""

    def __init__(
        self,
        settings: ChainSettings,
        examples: Examples,
        fast: FastPathFit,
        progress: "Progress",
        held_out: Flags,
    ) -> None:
        self.settings, self.examples, self.fast, self.progress = settings, examples, fast, progress
        self.texts = Texts(examples)
        # A few trimmed messages are mostly the hard ones that a network is for. Many are misfiled.
        is_misfiled = fast.trimmed & (fast.trimmed.mean() > _MOST_TRIMMED_TO_TRUST)
        self.teaching = np.flatnonzero((fast.folds != 0) & ~is_misfiled)
        self.rows = sample(np.flatnonzero(held_out), _MOST_HELD_OUT)
        self.scores = fast.held_out_scores[self.rows]
        self.is_novel = np.zeros(len(self.rows), bool)

    def fit_novelty(self, options: DbnSvddOptions) -> StoredModel:
        from postlion.train.dbn_svdd import MOST_MESSAGES, STEPS, fit_mail_novelty

        advance = self.progress("Fitting dbn-svdd", STEPS)
        texts = self.texts.of(sample(np.arange(len(self.examples)), MOST_MESSAGES))
        return fit_mail_novelty(texts, options.outliers, advance).to_stored()

    def mark_novel(self, model: NoveltyModel) -> dict[str, Any]:
        if len(self.rows):
            mixes = np.stack([character_mix(text) for text in self.texts.of(self.rows)])
            self.is_novel = model.squared_distance(mixes) > model.radius**2
        return {"novel_share": _share(self.is_novel)}

    def fit_network(
        self, options: NetworkOptions, unlabelled: Sequence[StoredMessage]
    ) -> StoredModel:
        is_spam, fast = self.examples.is_spam, self.fast
        rows = hard_and_typical(self.teaching, is_spam, fast, options.messages)
        stopping = hard_and_typical(self.rows, is_spam, fast, _MOST_FOR_STOPPING)
        training, validation = self.texts.labelled(rows), self.texts.labelled(stopping)
        if isinstance(options, SdaOptions):
            from postlion.train.sda import train_autoencoders

            unsorted = [
                opening(open_message(unlabelled[row], self.settings.subject_tag))
                for row in sample(np.arange(len(unlabelled)), _MOST_UNLABELLED)
            ]
            sda, words = train_autoencoders(options, training, validation, unsorted, self.progress)
            model = sda.served(words).to_stored()
        else:
            from postlion.train.ernie_capsnet import fit_ernie_capsnet

            model = fit_ernie_capsnet(options, training, validation, self.progress)
        # So that a later run, which keeps this network, knows what mail is new to it. Mail that
        # the sample passed over counts too, as it is easier than what the network will meet.
        learned = _digests(self.examples)[fast.folds != 0]
        return StoredModel(model.values, model.arrays | {"learned": learned})

    def correct(
        self, options: NetworkOptions, model: StoredModel, refit: bool
    ) -> tuple[StoredModel, dict[str, Any]]:
        """Margins come from the network as it is served, so quantising is calibrated in too."""
        routes = zip(self.fast.held_out_scores[self.rows], self.is_novel, strict=True)
        is_routed = np.array([goes_deep(options, *route) for route in routes], bool)
        advance = self.progress(f"Weighing {options.filter}", int(is_routed.sum()))
        network = load_network(options.filter, model)
        margins = np.full(len(self.rows), np.nan)
        for place, text in zip(
            is_routed.nonzero()[0], self.texts.of(self.rows[is_routed]), strict=True
        ):
            margins[place] = network.margin(text)  # None becomes NaN.
            advance(1)

        corrections: list[Correction | None] = []
        effects = {}
        for is_chinese, language in enumerate(LANGUAGES):
            members = self.examples.is_chinese[self.rows] == is_chinese
            rows, has_margin = self.rows[members], ~np.isnan(margins[members])
            weights = balanced(self.examples.is_spam[rows], self.examples.importance[rows])
            places = members.nonzero()[0][has_margin]
            before, is_spam = self.scores[places], self.examples.is_spam[self.rows[places]]
            if refit:
                correction = fit_correction(before, margins[places], is_spam, weights[has_margin])
            else:
                correction = stored_corrections(model)[is_chinese]
            if correction:
                self.scores[places] += list(map(correction.points, before, margins[places]))
            corrections.append(correction)
            if members.any():
                tagged = [s >= self.settings.thresholds.tag for s in (before, self.scores[places])]
                effects[language] = {
                    "helps": correction is not None,
                    "messages": len(places),
                    "spam_missed": [int((is_spam & ~flags).sum()) for flags in tagged],
                    "ham_tagged": [int((~is_spam & flags).sum()) for flags in tagged],
                }
        values = model.values | {"corrections": [c and c._asdict() for c in corrections]}
        return StoredModel(values, model.arrays), {"share": _share(is_routed), "languages": effects}


def _share(flags: Flags) -> float:
    return float(flags.sum() / max(len(flags), 1))
