"""Keep the network in a store of its own, apart from the spam model's versions and rollbacks."""

from pathlib import Path

from postlion import PostlionError
from postlion.filters.campaigns.bilstm import BiLstm
from postlion.filters.features import FEATURES_VERSION
from postlion.store.files import as_owner_of
from postlion.store.models import ModelStore, Version

_NAME = "bilstm"


def _store(state_dir: Path) -> ModelStore:
    return ModelStore(state_dir / "campaigns")


def prepare(state_dir: Path) -> None:
    with as_owner_of(state_dir):
        _store(state_dir).prepare()


def publish(state_dir: Path, network: BiLstm) -> None:
    store = _store(state_dir)
    with as_owner_of(state_dir):
        store.publish(Version(store.new_name(), FEATURES_VERSION, {_NAME: network.to_stored()}, {}))


def load(state_dir: Path) -> BiLstm | None:
    store = _store(state_dir)
    if store.active_name() is None:
        return None
    cure = "run `postlion campaigns train` again"
    try:
        version = store.active()
        if version and version.features == FEATURES_VERSION:
            return BiLstm.from_stored(version.models[_NAME])
    except (PostlionError, KeyError, TypeError, ValueError) as error:
        cause = error.__cause__ or error
        raise PostlionError(
            f"the network in {store.folder} is damaged ({cause}); {cure}"
        ) from error
    raise PostlionError(f"the network in {store.folder} is of other features; {cure}")
