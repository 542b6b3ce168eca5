"""Decide what a training run refits and what it keeps, before any mail is read."""

from dataclasses import dataclass
from importlib.util import find_spec

from postlion import PostlionError
from postlion.filters.loading import active_version
from postlion.filters.settings import ChainSettings, ErnieCapsNetOptions
from postlion.store.models import ModelStore, StoredModel
from postlion.train import gate, seen

INSTALL_HINT = "install postlion again with its [deep] extra, as in pip install '.[deep]'"
FAST_PATH_RECORDS = (seen.NAME, gate.NAME)  # Stored beside tsvm-nb, and refitted with it.

# Each filter that has a model, and what fitting it needs beyond a plain install.
_LIBRARIES = {
    "tsvm-nb": (),
    "dbn-svdd": ("torch",),
    "sda": ("torch",),
    "ernie-capsnet": ("torch", "transformers", "onnx"),
}


@dataclass(frozen=True)
class Plan:
    refitted: list[str]
    kept: dict[str, StoredModel]  # From the active version.
    need_torch: list[str]  # Wanted, but the `deep` extra is not installed.


def make_plan(settings: ChainSettings, only: str | None, has_unlabelled: bool) -> Plan:
    wanted = [str(options.filter) for options in settings.chain if options.filter in _LIBRARIES]
    if only and only not in wanted:
        raise PostlionError(
            f"--only {only}: the chain has no such model; use one of: {', '.join(wanted)}"
        )
    wanted = [only] if only else wanted
    if has_unlabelled and "sda" not in wanted:
        raise PostlionError("--unlabelled is for sda, which this run does not fit; leave it out")
    need_torch = [name for name in wanted if not all(map(find_spec, _LIBRARIES[name]))]
    refitted = [name for name in wanted if name not in need_torch]
    if not refitted:
        raise PostlionError(f"training {only} needs torch: {INSTALL_HINT}")
    if only:
        replaced = (only, *FAST_PATH_RECORDS) if only == "tsvm-nb" else (only,)
        kept = {n: model for n, model in _active_models(settings).items() if n not in replaced}
        if only != "tsvm-nb" and "tsvm-nb" not in kept:
            raise PostlionError(f"{only} builds on a trained tsvm-nb; train once without --only")
    else:
        try:
            kept = {n: model for n, model in _active_models(settings).items() if n in need_torch}
        except PostlionError:
            kept = {}  # This run is the cure for a damaged or outdated model.
    for options in settings.chain:
        if isinstance(options, ErnieCapsNetOptions) and options.filter in refitted:
            from postlion.train.encoders import load_encoder

            load_encoder(options)  # A failed download should not come after an hour's work.
    return Plan(refitted, kept, need_torch)


def _active_models(settings: ChainSettings) -> dict[str, StoredModel]:
    is_trained = ModelStore(settings.state_dir).active_name() is not None
    return active_version(settings).models if is_trained else {}
