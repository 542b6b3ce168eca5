"""`postlion console`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from postlion.cli.options import config_option

if TYPE_CHECKING:
    from postlion.console.accounts import Accounts


@click.group(invoke_without_command=True)
@config_option
@click.pass_context
def console(context: click.Context, config_path: Path | None) -> None:
    """Serve the web console. First make an account, with `console password NAME`."""
    context.obj = config_path
    if context.invoked_subcommand:
        return
    from postlion.cli.config import load_config
    from postlion.console.server import serve
    from postlion.gateway.logs import set_format, start_logging

    config = load_config(config_path)
    start_logging()
    set_format(config.log_format)
    serve(config)


@console.command()
@config_option
@click.argument("name")
def password(config_path: Path | None, name: str) -> None:
    """Make an account or change its password, which is asked for or read from standard input."""
    store = _accounts(config_path)
    if sys.stdin.isatty():
        secret = click.prompt("Password", hide_input=True, confirmation_prompt=True)
    else:
        secret = sys.stdin.readline().rstrip("\r\n")
    store.set_password(name, secret)
    click.echo(f"{name} can log in.")


@console.command()
@config_option
def accounts(config_path: Path | None) -> None:
    """List the accounts."""
    for name in _accounts(config_path).names():
        click.echo(name)


@console.command()
@config_option
@click.argument("name")
def remove(config_path: Path | None, name: str) -> None:
    """Remove an account, and log it out."""
    _accounts(config_path).remove(name)
    click.echo(f"Removed {name}.")


def _accounts(config_path: Path | None) -> "Accounts":
    from postlion.cli.config import load_config
    from postlion.console.accounts import Accounts
    from postlion.store.database import Database

    return Accounts(Database(load_config(config_path or click.get_current_context().obj)))
