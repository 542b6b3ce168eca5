"""Filters from other packages, found by name in the `postlion.filters` entry-point group."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from postlion import PostlionError
from postlion.store.settings import Settings

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from postlion.filters.verdict import AnyFilter

GROUP = "postlion.filters"


class PluginOptions(Settings):
    """An installed plug-in. `{filter: NAME, ...options}` is short for this."""

    filter: Literal["plugin"] = "plugin"
    name: str = Field(
        pattern=r"^[A-Za-z0-9_.-]{1,40}$", description="The name of the plug-in's entry point."
    )
    options: dict[str, Any] = Field({}, description="Keyword arguments for the plug-in.")


def find_plugin(name: str) -> "EntryPoint | None":
    from importlib.metadata import entry_points  # Slow, and most sites never need it.

    return next(iter(entry_points(group=GROUP, name=name)), None)


def build_plugin(options: PluginOptions) -> "AnyFilter":
    if not (entry_point := find_plugin(options.name)):
        raise PostlionError(
            f"plug-in {options.name} is not installed; install it in postlion's environment"
        )
    try:
        step: AnyFilter = entry_point.load()(**options.options)
    except Exception as error:
        raise PostlionError(
            f"plug-in {options.name} did not start ({error!r}); check its options"
        ) from error
    if getattr(step, "name", None) != options.name or not hasattr(step, "check"):
        raise PostlionError(f"plug-in {options.name} needs check() and name = {options.name!r}")
    return step
