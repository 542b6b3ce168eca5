"""Make an earlier model version the active one."""

from postlion import PostlionError
from postlion.filters.loading import build_filters, usable
from postlion.filters.settings import ChainSettings
from postlion.store.files import locked
from postlion.store.models import read_version
from postlion.store.shared_models import current_models
from postlion.train.corrections import Teacher


def roll_back(settings: ChainSettings, version: str | None = None) -> str:
    """To the version named, which may be `starter`, or the one before. Return its name."""
    with locked(settings.state_dir, "training", wait=False):
        store = current_models(settings)
        choices = ["starter", *store.names()]
        if version is None:
            active = store.active_name()
            if active is None:
                raise PostlionError("the starter is active, and there is nothing before it")
            version = choices[choices.index(active) - 1 if active in choices else -1]
        if version not in choices:
            raise PostlionError(f"there is no version {version}; use one of: {', '.join(choices)}")
        if version != "starter":
            build_filters(settings, usable(read_version(store.folder / version)))
        store.activate(None if version == "starter" else version)
    Teacher(settings).compile()
    return version
