"""`postlion explain`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from postlion import PostlionError
from postlion.cli.options import config_option
from postlion.cli.output import json_line
from postlion.cli.verdicts import finding_lines, labelled_lines, local_time

if TYPE_CHECKING:
    from postlion.store.records import Record


@click.command()
@config_option
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each verdict.")
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(1, 10_000),
    default=10,
    show_default=True,
    help="Verdicts to show.",
)
@click.argument("name", metavar="ID_OR_ADDRESS")
def explain(config_path: Path | None, as_json: bool, limit: int, name: str) -> None:
    """Say why mail got its verdict, newest first.

    Give a queue ID (Postfix's before or after the filter), a Message-ID, a quarantine ID, or the
    address of a sender or recipient.
    """
    from postlion.cli.config import load_config
    from postlion.store.location import Location
    from postlion.store.lookup import find_directly

    config = load_config(config_path)
    if (page := find_directly(Location(config), name, limit)) is None:
        from postlion.store.database import Database
        from postlion.store.history import History

        page = History(Database(config)).find(name, limit)
    if not page.records:
        days = config.history.days
        kept = (
            f"it has scored mail from a few seconds to {days:g} days old"
            if days
            else "history.days is 0"
        )
        raise PostlionError(f"the history has nothing for {name!r}; {kept}")
    if as_json:
        click.echo("\n".join(map(_as_json, page.records)))
    else:
        click.echo("\n\n".join(map(_as_text, page.records)))
    if page.next_before:
        click.echo("There are earlier ones; raise --limit to see them.", err=True)


def _as_json(record: "Record") -> str:
    fields = record._asdict()
    del fields["id"], fields["recipient_lines"], fields["packed_findings"]
    findings = [finding._asdict() for finding in record.findings]
    more: dict[str, object] = {"recipients": record.recipients, "findings": findings}
    # SQLite gives these as 0 or 1.
    more |= {"is_novel": bool(record.is_novel), "is_unsure": bool(record.is_unsure)}
    return json_line({"time": local_time(record.time, "T")} | fields | more)


def _as_text(record: "Record") -> str:
    facts = {
        "Subject": record.subject,
        "From": record.author,
        "Envelope": f"<{record.sender}> to {', '.join(record.recipients)}",
        "Client": f"{record.client} {record.helo}".strip(),
        "Queue ID": record.queue_id,
        "Next queue ID": record.next_queue_id,
        "Message-ID": record.message_id and f"<{record.message_id}>",
        "Quarantine ID": record.quarantine_id,
        "Scored": f"on {record.gateway} via {record.via}, with model {record.model}",
        "Reply": record.reply,
    }
    verdict = f"{record.action}, score {record.score:.1f} (tagged from {record.required:g})"
    head = f"{local_time(record.time)}  {verdict}"
    return "\n".join([head, *labelled_lines(facts), *finding_lines(record.findings)])
