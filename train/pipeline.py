"""One training run: read the mail, fit what the chain names, and publish a version."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from postlion import PostlionError
from postlion.filters.features import FEATURES_VERSION
from postlion.filters.linear import LANGUAGES, common_slots
from postlion.filters.loading import active_version
from postlion.filters.settings import ChainSettings, TsvmNbOptions
from postlion.filters.starter_model import starter_version
from postlion.filters.tsvm_nb import TsvmNb
from postlion.mail.folders import Role
from postlion.mail.stored import StoredMessage
from postlion.store.files import locked
from postlion.store.models import StoredModel, Version
from postlion.store.shared_models import current_models
from postlion.train import gate, seen
from postlion.train.corrections import Teacher
from postlion.train.deep_path import fit_deep_path
from postlion.train.examples import Examples
from postlion.train.metrics import summarise
from postlion.train.plan import FAST_PATH_RECORDS, make_plan
from postlion.train.progress import Progress
from postlion.train.reading import Corpus, read_corpus
from postlion.train.tsvm_nb import STEPS, FastPathFit, common_in_ham, fit_fast_path


@dataclass(frozen=True)
class Trained:
    version: str
    report: dict[str, Any]


def train(
    settings: ChainSettings,
    listed: Sequence[StoredMessage],
    progress: Progress,
    use_starter: bool = True,
    only: str | None = None,
    unlabelled: Sequence[StoredMessage] = (),
    force: bool = False,
) -> Trained:
    options = next((o for o in settings.chain if isinstance(o, TsvmNbOptions)), None)
    if options is None:
        raise PostlionError("the chain has nothing to train; add tsvm-nb to it")
    require_both_classes(
        [stored.role is Role.SPAM for stored in listed if stored.role is not Role.NEITHER]
    )
    store, teacher = current_models(settings), Teacher(settings)
    with locked(settings.state_dir, "training", wait=False):
        store.prepare()
        plan = make_plan(settings, only, bool(unlabelled))
        corrected = {c.identity: Role.SPAM if c.is_spam else Role.HAM for c in teacher.corrected()}
        advance = progress("Reading mail", sum(s.role is not Role.NEITHER for s in listed))
        corpus = read_corpus(
            listed, settings.subject_tag, options.variant, advance, settings.state_dir, corrected
        )
        examples = corpus.examples
        require_both_classes(examples.is_spam.tolist(), corpus)
        starter = starter_version() if use_starter else None
        fast = fit_fast_path(examples, starter, progress("Fitting tsvm-nb", STEPS))
        models = _fast_path_models(examples, fast)
        version = Version(
            store.new_name(), FEATURES_VERSION, models, _report(settings, corpus, fast)
        )
        active = _present_version(settings)
        if active and not force and TsvmNb.name in plan.refitted:
            _require_no_worse(active, version, examples, settings.thresholds.tag)
        deep = fit_deep_path(settings, plan, examples, fast, unlabelled, progress)
        kept = [name for name in plan.kept if name not in FAST_PATH_RECORDS]
        version.report.update(deep=deep.report, kept=kept, need_torch=plan.need_torch)
        version.report["earlier_messages"] = _messages_learned(active)
        version.models.update(plan.kept | deep.models)
        store.publish(version)
    teacher.compile()
    return Trained(version.name, version.report)


def _fast_path_models(examples: Examples, fast: FastPathFit) -> dict[str, StoredModel]:
    # The starter knows what is common in the kinds of ham that the site has little of.
    is_common = common_slots(starter_version().models[TsvmNb.name])
    if examples.variant == "default":
        is_common |= common_in_ham(examples, ~fast.trimmed)
    return {
        TsvmNb.name: fast.model.to_stored(is_common),
        seen.NAME: seen.remember([e.text_digest for e in examples.all], fast.held_out_scores),
        gate.NAME: gate.yardstick(examples),
    }


def _present_version(settings: ChainSettings) -> Version | None:
    try:
        return active_version(settings)
    except PostlionError:
        return None  # Anything beats a model that does not load.


def _messages_learned(version: Version | None) -> int:
    """The starter's do not count, since every model builds on it."""
    figures = version.report.get("all", {}) if version else {}
    return int(figures.get("ham", 0) + figures.get("spam", 0))


def _require_no_worse(active: Version, version: Version, examples: Examples, tag: float) -> None:
    if gate.NAME in active.models and (why := gate.objection(active, version, examples, tag)):
        raise PostlionError(
            f"the new model is clearly worse, so {active.name} stays active: {why}. "
            "Check the folders with --dry-run, or use --force"
        )


def require_both_classes(is_spam: Sequence[bool], corpus: Corpus | None = None) -> None:
    left_out = (
        "".join(f" ({n:,} left out: {why})" for why, n in corpus.left_out.items()) if corpus else ""
    )
    if not any(is_spam):
        raise PostlionError(
            f"found {len(is_spam):,} ham and no spam{left_out}; "
            "spam is read from a folder named Junk or Spam, or from --spam PATH"
        )
    if all(is_spam):
        raise PostlionError(
            f"found {len(is_spam):,} spam and no ham{left_out}; "
            "name the whole Maildir, or add --ham PATH"
        )


def _report(settings: ChainSettings, corpus: Corpus, fast: FastPathFit) -> dict[str, Any]:
    examples, tag = corpus.examples, settings.thresholds.tag
    languages = {
        name: summarise(fast.held_out_scores[rows], examples.is_spam[rows], tag)
        | {"may_reject": language.rejects_from is not None}
        for is_chinese, (name, language) in enumerate(
            zip(LANGUAGES, fast.model.languages, strict=True)
        )
        if (rows := examples.is_chinese == is_chinese).any()
    }
    return {
        "trained": datetime.now(UTC).isoformat(timespec="seconds"),
        "all": summarise(fast.held_out_scores, examples.is_spam, tag),
        "languages": languages,
        "tag": tag,
        "trimmed": int(fast.trimmed.sum()),
        "left_out": dict(corpus.left_out),
    }
