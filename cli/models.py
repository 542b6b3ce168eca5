"""`postlion models`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from postlion import PostlionError
from postlion.cli.options import config_option

if TYPE_CHECKING:
    from postlion.store.models import ModelStore

_ROW = "{:1} {:<20}  {:<16}  {:>8}  {:>8}  {:>8}  {:>8}  {:>10}  {:>11}"


@click.group()
def models() -> None:
    """List the model versions, or go back to an earlier one."""


@models.command("list")
@config_option
def list_versions(config_path: Path | None) -> None:
    """Show each version with its cross-validated figures. * marks the active one."""
    from postlion.cli.config import load_config
    from postlion.store.models import ModelStore

    store = ModelStore(load_config(config_path).state_dir)
    active = store.active_name()
    click.echo(
        _ROW.format(
            "",
            "version",
            "trained (UTC)",
            "size",
            "ham",
            "spam",
            "1-ROCA",
            "ham tagged",
            "spam caught",
        )
    )
    for name in reversed(store.names()):
        click.echo(f"{'*' if name == active else ' '}{_describe(store, name)[1:]}")
    click.echo(f"{' ' if active else '*'} starter")


def _describe(store: "ModelStore", name: str) -> str:
    from postlion.store.models import read_version

    try:
        report = read_version(store.folder / name).report
    except PostlionError:
        return f"  {name}  damaged"
    figures = report["all"]
    return _ROW.format(
        "",
        name,
        report["trained"][:16].replace("T", " "),
        f"{sum(file.stat().st_size for file in (store.folder / name).iterdir()) / 1e6:.1f} MB",
        f"{figures['ham']:,}",
        f"{figures['spam']:,}",
        f"{figures['misranked_percent']:.3f}%",
        f"{figures['ham_tagged'] / figures['ham']:.2%}",
        f"{figures['spam_caught'] / figures['spam']:.2%}",
    )


@models.command()
@config_option
@click.argument("version", required=False)
def rollback(config_path: Path | None, version: str | None) -> None:
    """Activate the version before the active one, or the one named, which may be `starter`."""
    from postlion.cli.config import load_config
    from postlion.filters.loading import build_filters, usable
    from postlion.store.files import locked
    from postlion.store.models import ModelStore, read_version
    from postlion.train.corrections import Teacher

    config = load_config(config_path)
    store = ModelStore(config.state_dir)
    with locked(config.state_dir, "training", wait=False):
        choices = ["starter", *store.names()]
        if version is None:
            active = store.active_name()
            if active is None:
                raise PostlionError("the starter is active, and there is nothing before it")
            version = choices[choices.index(active) - 1 if active in choices else -1]
        if version not in choices:
            raise PostlionError(f"there is no version {version}; use one of: {', '.join(choices)}")
        if version != "starter":
            build_filters(config, usable(read_version(store.folder / version)))
        store.activate(None if version == "starter" else version)
    Teacher(config).compile()
    click.echo(f"Model {version} is active.")
