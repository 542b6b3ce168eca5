"""`postlion forget`."""

from pathlib import Path

import click

from postlion.cli.options import MAIL_PATH, config_option
from postlion.cli.output import printable


@click.command()
@config_option
@click.option("--user", help="Only what this user taught; without a PATH, all of it.")
@click.argument("paths", nargs=-1, type=MAIL_PATH)
def forget(config_path: Path | None, user: str | None, paths: tuple[Path, ...]) -> None:
    """Take corrections back, and delete their copies of the mail."""
    if not (paths or user):
        raise click.UsageError("name the mail to forget, or give --user NAME")
    from postlion.cli.config import load_config
    from postlion.mail.mailboxes import list_labelled
    from postlion.train.corrections import Teacher

    teacher = Teacher(load_config(config_path))
    mail = filter(None, (stored.read() for stored in list_labelled(paths))) if paths else None
    if forgotten := teacher.forget(mail, user):
        click.echo(f"Forgot {forgotten:,} correction{'s' * (forgotten > 1)}.")
        return
    click.echo("There was no such correction.")
    if user and (users := sorted({entry.teacher for entry in teacher.log.entries()} - {""})):
        click.echo(printable(f"These users have made some: {', '.join(users)}"))
