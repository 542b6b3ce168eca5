"""`postlion digest`."""

import sys
from pathlib import Path

import click

from postlion.cli.options import config_option


@click.command()
@config_option
@click.option("--again", is_flag=True, help="Also list mail that an earlier digest listed.")
@click.option("--dry-run", is_flag=True, help="Show who would get one, and send nothing.")
@click.argument("recipients", nargs=-1)
def digest(
    config_path: Path | None, again: bool, dry_run: bool, recipients: tuple[str, ...]
) -> None:
    """Mail each recipient, or those named, a list of what was newly quarantined for them.

    Exits 1 if a digest could not be sent. The next run tries it again.
    """
    from postlion.cli.config import load_config
    from postlion.console.digest import Digests

    outcomes = []
    for outcome in Digests(load_config(config_path)).send(recipients, again, dry_run):
        outcomes.append(outcome)
        if outcome.refusal:
            click.echo(f"Error: {outcome.recipient}: {outcome.refusal}", err=True)
        else:
            messages = f"{outcome.listed:,} message{'s' * (outcome.listed > 1)}"
            click.echo(f"{'Would tell' if dry_run else 'Told'} {outcome.recipient} of {messages}.")
    if not outcomes:
        click.echo("There is nothing new to tell.")
    sys.exit(any(outcome.refusal for outcome in outcomes))
