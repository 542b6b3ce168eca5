"""One training run: read the mail, fit what the chain names, and publish a version."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from postlion import PostlionError
from postlion.filters.features import FEATURES_VERSION
from postlion.filters.linear import LANGUAGES
from postlion.filters.settings import ChainSettings, TsvmNbOptions
from postlion.filters.starter_model import starter_version
from postlion.filters.tsvm_nb import TsvmNb
from postlion.mail.folders import Role
from postlion.mail.stored import StoredMessage
from postlion.store.models import ModelStore
from postlion.train.deep_path import fit_deep_path
from postlion.train.metrics import summarise
from postlion.train.plan import make_plan
from postlion.train.reading import Corpus, read_corpus
from postlion.train.tsvm_nb import STEPS, FastPathFit, fit_fast_path


class Progress(Protocol):
    def __call__(self, stage: str, total: int) -> Callable[[int], None]:
        """Begin a stage, and return what to call with each number of its steps that are done."""
        ...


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
) -> Trained:
    options = next((o for o in settings.chain if isinstance(o, TsvmNbOptions)), None)
    if options is None:
        raise PostlionError("the chain has nothing to train; add tsvm-nb to it")
    require_both_classes(
        [stored.role is Role.SPAM for stored in listed if stored.role is not Role.NEITHER]
    )
    store = ModelStore(settings.state_dir)
    store.prepare()
    plan = make_plan(settings, only, bool(unlabelled))
    advance = progress("Reading mail", sum(stored.role is not Role.NEITHER for stored in listed))
    corpus = read_corpus(listed, settings.subject_tag, options.variant, advance)
    require_both_classes(corpus.examples.is_spam.tolist(), corpus)
    starter = starter_version() if use_starter else None
    fast = fit_fast_path(corpus.examples, starter, progress("Fitting tsvm-nb", STEPS))
    report = _report(settings, corpus, fast)
    deep = fit_deep_path(settings, plan, corpus.examples, fast, unlabelled, progress)
    report |= {"deep": deep.report, "kept": list(plan.kept), "need_torch": plan.need_torch}
    models = {TsvmNb.name: fast.model.to_stored()} | plan.kept | deep.models
    return Trained(store.publish(FEATURES_VERSION, models, report), report)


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
        "all": summarise(fast.held_out_scores, examples.is_spam, tag),
        "languages": languages,
        "tag": tag,
        "trimmed": int(fast.trimmed.sum()),
        "left_out": dict(corpus.left_out),
    }
