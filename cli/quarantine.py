"""`postlion quarantine`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from postlion import PostlionError
from postlion.cli.options import config_option
from postlion.cli.output import json_line, printable
from postlion.cli.verdicts import finding_lines, labelled_lines, local_time

if TYPE_CHECKING:
    from postlion.store.quarantine import Held, Quarantine

_PAGE = 500

ids_argument = click.argument("ids", nargs=-1, required=True, metavar="ID...")
to_option = click.option(
    "--to", multiple=True, metavar="ADDRESS", help="Only for this recipient. Default: for all."
)


@click.group()
def quarantine() -> None:
    """List, show, release or delete held mail."""


@quarantine.command("list")
@config_option
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each message.")
@click.option("--to", default="", metavar="ADDRESS", help="Only this recipient's.")
def list_held(config_path: Path | None, as_json: bool, to: str) -> None:
    """List held mail, newest first."""
    store, before = _open(config_path), None
    while page := store.entries(to, _PAGE, before):
        click.echo("\n".join(map(_as_json if as_json else _as_line, page)))
        before = page[-1].held_at
    if before is None and not as_json:
        click.echo("No mail is held.")


@quarantine.command()
@config_option
@click.option("--raw", is_flag=True, help="Write the original bytes, for a file or a pipe.")
@click.argument("held_id", metavar="ID")
def show(config_path: Path | None, raw: bool, held_id: str) -> None:
    """Show why a message is held, and its text."""
    from postlion.mail.message import Message

    store, held_id = _open(config_path), held_id.lower()
    held, message = store.get(held_id), Message(store.raw(held_id))
    if raw:
        if sys.stdout.isatty():
            raise click.UsageError("raw mail could drive the terminal; redirect it to a file")
        click.echo(message.raw, nl=False)
        return
    facts = {
        "Subject": held.subject,
        "From": held.author,
        "Envelope": f"<{held.sender}> to {', '.join(held.recipients)}",
        "Queue ID": held.envelope.queue_id,
        "Attachments": ", ".join(message.attachments),
    }
    head = f"{held.id}  held {local_time(held.held_at)}, score {held.score:.1f}"
    text = map(printable, message.text.expandtabs().splitlines())
    click.echo("\n".join([head, *labelled_lines(facts), *finding_lines(held.findings), "", *text]))


@quarantine.command()
@config_option
@to_option
@ids_argument
def release(config_path: Path | None, to: tuple[str, ...], ids: tuple[str, ...]) -> None:
    """Send held mail to its recipients, and learn it as ham."""
    from postlion.cli.config import load_config
    from postlion.console.releasing import release_as_ham

    config = load_config(config_path)

    def send(held_id: str) -> None:
        released = release_as_ham(config, held_id, to)
        click.echo(f"Released {held_id} to {', '.join(released.recipients)}: {released.reply}")
        if released.refused:
            refusals = "; ".join(f"{address} ({why})" for address, why in released.refused.items())
            raise PostlionError(f"{held_id} stays held for those the next hop refused: {refusals}")

    _for_each(ids, send)


@quarantine.command()
@config_option
@to_option
@ids_argument
def delete(config_path: Path | None, to: tuple[str, ...], ids: tuple[str, ...]) -> None:
    """Delete held mail. Nothing is learned from it."""
    store = _open(config_path)

    def drop(held_id: str) -> None:
        store.delete(held_id, to)
        click.echo(f"Deleted {held_id}.")

    _for_each(ids, drop)


def _for_each(ids: tuple[str, ...], act: Callable[[str], None]) -> None:
    """One that fails does not stop the others."""
    errors = []
    for held_id in ids:
        try:
            act(held_id.lower())
        except PostlionError as error:
            errors.append(str(error))
    if errors:
        raise PostlionError("\n".join(errors))


def _open(config_path: Path | None) -> "Quarantine":
    from postlion.cli.config import load_config
    from postlion.store.database import Database
    from postlion.store.quarantine import Quarantine

    return Quarantine(Database(load_config(config_path)))


def _as_line(held: "Held") -> str:
    first, *others = held.recipients or [""]
    recipients = f"{first} and {len(others)} more" if others else first
    return (
        f"{held.id}  {local_time(held.held_at)[:16]}  {held.score:6.1f}  "
        f"<{held.sender}> to {recipients}  {held.subject}"
    )


def _as_json(held: "Held") -> str:
    return json_line(
        {
            "id": held.id,
            "time": local_time(held.held_at, "T"),
            "score": held.score,
            "queue_id": held.envelope.queue_id,
            "sender": held.sender,
            "recipients": held.recipients,
            "author": held.author,
            "subject": held.subject,
            "size": held.size,
        }
    )
