"""`postlion inspect`."""

from pathlib import Path

import click

from postlion import PostlionError
from postlion.cli.options import config_option
from postlion.cli.output import json_line


@click.command()
@config_option
@click.argument(
    "file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
)
def inspect(config_path: Path | None, file: Path) -> None:
    """Show one message as the filters see it, in JSON."""
    from postlion.cli.config import load_config
    from postlion.filters.features import signals
    from postlion.mail.mailboxes import list_mail
    from postlion.mail.message import Message

    found = list(list_mail(file))
    if len(found) != 1:
        raise PostlionError(f"{file} holds {len(found)} messages; inspect takes one")
    message = Message(found[0].read() or b"", load_config(config_path).subject_tag)
    view = {
        "subject": message.subject,
        "text": message.text,
        "urls": list(message.sites),
        "attachments": message.attachments,
        "tokens": message.tokens,
        "signals": signals(message),
        "contacts": [contact._asdict() for contact in message.contacts],
        "disguised": list(dict.fromkeys(message.normalised.disguised)),
        "hidden_text": message.content.hidden,
        "limits_passed": [str(limit) for limit in message.budget.exceeded],
    }
    click.echo(json_line(view))
