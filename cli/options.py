"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path

import click

config_option = click.option(
    "-c",
    "--config",
    "config_path",
    envvar="POSTLION_CONFIG",
    show_envvar=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The YAML file. Default: /etc/postlion/postlion.yaml, if it exists.",
)

# click's own test of readability ignores the capability by which the nightly training reads.
MAIL_PATH = click.Path(exists=True, readable=False, allow_dash=True, path_type=Path)


def labelled_mail(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the parameters `mailboxes`, `ham` and `spam`."""
    for decorate in (
        click.argument("mailboxes", nargs=-1, type=MAIL_PATH, callback=_require_some_mail),
        click.option(
            "--spam",
            multiple=True,
            type=MAIL_PATH,
            is_eager=True,
            help="Spam, whatever its folder is called.",
        ),
        click.option(
            "--ham",
            multiple=True,
            type=MAIL_PATH,
            is_eager=True,
            help="Good mail, whatever its folder is called.",
        ),
    ):
        command = decorate(command)
    return command


def _require_some_mail(
    context: click.Context, _: click.Parameter, mailboxes: tuple[Path, ...]
) -> tuple[Path, ...]:
    labelled = context.params["ham"] + context.params["spam"]
    if not (mailboxes or labelled):
        raise click.UsageError("name a Maildir, or give --ham PATH and --spam PATH")
    # `--spam *.eml` expands to one labelled file, and the rest would silently count as ham.
    if labelled and (loose := [path for path in mailboxes if path.suffix.lower() == ".eml"]):
        raise click.UsageError(
            f"is {loose[0]} spam or ham? Name its folder, or put --spam or --ham before it"
        )
    return mailboxes
