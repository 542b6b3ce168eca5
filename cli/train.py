"""`postlion train`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from postlion.cli.options import MAIL_PATH, config_option, labelled_mail
from postlion.cli.output import printable

if TYPE_CHECKING:
    from postlion.mail.stored import StoredMessage


@click.command()
@config_option
@click.option("--dry-run", is_flag=True, help="List each folder with its label and count.")
@click.option("--no-starter", is_flag=True, help="Learn from this mail alone.")
@click.option("--force", is_flag=True, help="Activate the model even if it seems worse.")
@click.option("--only", metavar="NAME", help="Refit this filter, and keep the other models.")
@click.option(
    "--unlabelled", multiple=True, type=MAIL_PATH, help="Unsorted mail, for sda's pre-training."
)
@labelled_mail
def train(
    config_path: Path | None,
    ham: tuple[Path, ...],
    spam: tuple[Path, ...],
    dry_run: bool,
    no_starter: bool,
    force: bool,
    only: str | None,
    unlabelled: tuple[Path, ...],
    mailboxes: tuple[Path, ...],
) -> None:
    """Fit the chain's models on your mail, and publish them. Junk folders are spam."""
    from postlion.cli.config import load_config
    from postlion.cli.progress import progress_bars
    from postlion.mail.mailboxes import list_labelled
    from postlion.train import pipeline

    config = load_config(config_path)
    listed = list_labelled(mailboxes, ham, spam)
    if dry_run:
        _print_folders(listed)
        return
    unsorted = list_labelled(unlabelled)
    with progress_bars() as progress:
        trained = pipeline.train(config, listed, progress, not no_starter, only, unsorted, force)
    _print_report(trained.report)
    _print_deep_path(trained.report)
    click.echo(f"Published model {trained.version}.")
    learned, earlier = trained.report["all"], trained.report["earlier_messages"]
    if 2 * (learned["ham"] + learned["spam"]) < earlier:
        click.echo(
            f"It replaces one that learned from {earlier:,} messages: training starts afresh. "
            "`postlion models rollback` goes back, and `postlion learn` adds to a model."
        )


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
            f"{figures[key]:,} of {figures[kind]:,} {kind} {verb} "
            f"({figures[key] / figures[kind]:.2%})"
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


def _print_deep_path(report: dict[str, Any]) -> None:
    from postlion.train.plan import INSTALL_HINT

    if report["kept"]:
        click.echo(f"Kept from the last model: {', '.join(report['kept'])}.")
    for name, figures in report["deep"].items():
        if "untrained" in figures:
            click.echo(f"{name}: not trained, as {figures['untrained']}.")
            continue
        if "novel_share" in figures:
            click.echo(f"{name}: {figures['novel_share']:.1%} of this mail counts as novel.")
            continue
        click.echo(f"{name}: {figures['share']:.1%} of this mail is unsure or novel.")
        for language, effect in figures["languages"].items():
            held_out = f"on {effect['messages']:,} such messages held out"
            if effect["helps"]:
                click.echo(
                    f"  {language}: {held_out}, spam missed "
                    f"{effect['spam_missed'][0]:,} -> {effect['spam_missed'][1]:,}, ham tagged "
                    f"{effect['ham_tagged'][0]:,} -> {effect['ham_tagged'][1]:,}"
                )
            else:
                click.echo(f"  {language}: no help {held_out}, so it gets no weight and is skipped")
    if report["need_torch"]:
        click.echo(f"To train {' and '.join(report['need_torch'])} as well: {INSTALL_HINT}")
