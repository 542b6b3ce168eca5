"""`postlion learn`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from postlion.cli.options import MAIL_PATH, config_option

if TYPE_CHECKING:
    from postlion.mail.stored import StoredMessage


@click.command()
@config_option
@click.option("--spam", multiple=True, type=MAIL_PATH, help="Mail that is spam.")
@click.option("--ham", multiple=True, type=MAIL_PATH, help="Mail that is not.")
@click.option("--user", default="", help="Count it as this user's report, within a user's limits.")
@click.argument("more", nargs=-1, type=MAIL_PATH, metavar="[PATH]...")
def learn(
    config_path: Path | None,
    spam: tuple[Path, ...],
    ham: tuple[Path, ...],
    user: str,
    more: tuple[Path, ...],
) -> None:
    """Correct the filter now. A running gateway follows within seconds.

    Further paths, as from `--spam *.eml`, get the same label.
    """
    if not (spam or ham):
        raise click.UsageError("say what the mail is, with --spam PATH or --ham PATH")
    if spam and ham and more:
        raise click.UsageError(f"is {more[0]} spam or ham? Put --spam or --ham before each path")
    if both := set(spam) & set(ham):
        raise click.UsageError(f"{both.pop()} is given as both spam and ham")
    from postlion.cli.config import load_config
    from postlion.mail.folders import Role
    from postlion.mail.mailboxes import list_labelled
    from postlion.train.corrections import Teacher

    teacher = Teacher(load_config(config_path))
    listed = list_labelled((), ham and ham + more, spam and spam + more)
    for role in (Role.HAM, Role.SPAM):
        if mail := [stored for stored in listed if stored.role is role]:
            added = teacher.learn(filter(None, map(_read, mail)), role is Role.SPAM, user)
            rest = f"; {len(mail) - added:,} known already or empty" if added < len(mail) else ""
            click.echo(f"Learned {added:,} as {role}{rest}.")
    if skipped := sum(stored.role is Role.NEITHER for stored in listed):
        click.echo(f"Left out {skipped:,} that are trashed, or in a folder of another kind.")


def _read(stored: "StoredMessage") -> bytes | None:
    from postlion.mail.message import Message

    raw = stored.read()
    if raw and b"\0" in raw and not Message(raw).fields:
        raise click.ClickException(
            f"{stored.source} is not a message; save it from the mail client as .eml"
        )
    return raw
