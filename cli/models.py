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
    from postlion.store.shared_models import current_models

    store = current_models(load_config(config_path))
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
    from postlion.train.rollback import roll_back

    click.echo(f"Model {roll_back(load_config(config_path), version)} is active.")
