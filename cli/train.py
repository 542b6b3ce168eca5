"""`postlion train`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from postlion.cli.options import config_option
from postlion.cli.output import printable

if TYPE_CHECKING:
    from postlion.mail.stored import StoredMessage

_PATH = click.Path(exists=True, path_type=Path)


@click.command()
@config_option
@click.option("--ham", multiple=True, type=_PATH, help="Good mail, whatever its folder is called.")
@click.option("--spam", multiple=True, type=_PATH, help="Spam, whatever its folder is called.")
@click.option("--dry-run", is_flag=True, help="List each folder with its label and count.")
@click.option("--no-starter", is_flag=True, help="Learn from this mail alone.")
@click.argument("mailboxes", nargs=-1, type=_PATH)
def train(
    config_path: Path | None,
    ham: tuple[Path, ...],
    spam: tuple[Path, ...],
    dry_run: bool,
    no_starter: bool,
    mailboxes: tuple[Path, ...],
) -> None:
    """Fit the chain's models on your mail, and publish them. Junk folders are spam."""
    if not (mailboxes or ham or spam):
        raise click.UsageError("name a Maildir, or give --ham PATH and --spam PATH")
    from postlion.cli.config import load_config
    from postlion.cli.progress import progress_bars
    from postlion.train import pipeline
    from postlion.train.reading import list_labelled

    config = load_config(config_path)
    listed = list_labelled(mailboxes, ham, spam)
    if dry_run:
        _print_folders(listed)
        return
    with progress_bars() as progress:
        trained = pipeline.train(config, listed, progress, use_starter=not no_starter)
    _print_report(trained.report)
    click.echo(f"Published model {trained.version}.")


def _print_folders(listed: list["StoredMessage"]) -> None:
    from postlion.mail.folders import readable_name

    for (folder, role), count in Counter((m.folder, m.role) for m in listed).items():
        click.echo(f"{role:<8}{count:>9}  {printable(readable_name(folder))}")


def _print_report(report: dict[str, Any]) -> None:
    from postlion.train.tsvm_nb import HAM_TO_REJECT

    click.echo(f"Learned from {report['all']['ham']:,} ham and {report['all']['spam']:,} spam.")
    for reason, count in report["left_out"].items():
        click.echo(f"  Left out {count:,}: {reason}")
    if report["trimmed"]:
        click.echo(f"  Trimmed {report['trimmed']:,} that look misfiled")
    click.echo(f"Cross-validated quality, tagging from {report['tag']:g}:")
    for name, figures in report["languages"].items():
        parts = [
            f"{figures[key]:,} of {figures[kind]:,} {kind} {verb} ({figures[key] / figures[kind]:.2%})"
            for kind, key, verb in (
                ("spam", "spam_caught", "caught"),
                ("ham", "ham_tagged", "tagged"),
            )
            if figures[kind]
        ]
        if figures["misranked_percent"] is not None:
            parts.append(f"1-ROCA {figures['misranked_percent']:.3f}%")
        click.echo(f"  {name}: {', '.join(parts)}")
        if not figures["may_reject"]:
            click.echo(f"    Tags only: rejecting takes {HAM_TO_REJECT:,} ham in this language.")
