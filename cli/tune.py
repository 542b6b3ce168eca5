"""`postlion tune`."""

from contextlib import suppress
from pathlib import Path

import click

from postlion import PostlionError
from postlion.cli.options import config_option, labelled_mail

_ROW = "{:<9}{:>6}{:>8}{:>30}{:>30}"


def _describe(flags: list[bool]) -> str:
    return f"{sum(flags):,} of {len(flags):,} ({sum(flags) / len(flags):.2%})" if flags else "-"


def _share(context: click.Context, parameter: click.Parameter, text: str) -> float:
    number = text.strip().rstrip("%％")
    with suppress(ValueError):
        # A bare 0.1 could be 0.1% or 10%.
        if number != text.strip() and 0 < (percent := float(number.replace(",", "."))) < 50:
            return percent / 100
    raise click.BadParameter(f"{text!r} is not a percentage between 0 and 50; write it like 0.1%")


@click.command()
@config_option
@click.option(
    "--ham-budget",
    "budget",
    default="0.1%",
    show_default=True,
    callback=_share,
    help="The share of good mail that may be tagged.",
)
@click.option("--write", is_flag=True, help="Put the thresholds into the YAML file.")
@labelled_mail
def tune(
    config_path: Path | None,
    budget: float,
    write: bool,
    ham: tuple[Path, ...],
    spam: tuple[Path, ...],
    mailboxes: tuple[Path, ...],
) -> None:
    """Propose thresholds that tag no more good mail than the budget allows."""
    from postlion.cli.config import DEFAULT_PATH, load_config
    from postlion.cli.progress import progress_bars
    from postlion.cli.yaml_edit import set_values
    from postlion.mail.mailboxes import list_labelled
    from postlion.train.scoring import score_mail
    from postlion.train.tuning import propose

    config, file = load_config(config_path), config_path or DEFAULT_PATH
    if write and not file.exists():
        raise PostlionError(f"there is no {file} to write to; name the YAML file with -c")
    listed = list_labelled(mailboxes, ham, spam)
    with progress_bars() as progress:
        scored = score_mail(config, listed, progress)
    for note in scored.notes():
        click.echo(note)
    proposed = propose(scored.scores[~scored.is_spam], budget, config.thresholds)
    click.echo(_ROW.format("", "tag", "reject", "ham tagged", "spam caught"))
    for name, thresholds in (("now", config.thresholds), ("proposed", proposed)):
        tagged = scored.scores >= thresholds.tag
        shares = (_describe(tagged[scored.is_spam == label].tolist()) for label in (False, True))
        reject = "never" if thresholds.reject is None else f"{thresholds.reject:g}"
        click.echo(_ROW.format(name, f"{thresholds.tag:g}", reject, *shares))
    if write:
        values = {"tag": proposed.tag, "reject": proposed.reject}
        if proposed.quarantine != config.thresholds.quarantine:  # It may not lie below tag.
            values["quarantine"] = proposed.quarantine
            click.echo(f"quarantine rises with tag, to {proposed.quarantine:g}.")
        set_values(file, "thresholds", values)
        click.echo(f"Wrote them to {file}. Reload the gateway to use them.")
    else:
        click.echo("Add --write to put them into the YAML file.")
