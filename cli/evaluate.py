"""`postlion evaluate`."""

from pathlib import Path
from typing import Any

import click

from postlion.cli.options import config_option, labelled_mail
from postlion.cli.output import json_line, printable, write_page


@click.command()
@config_option
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.option(
    "--report",
    "report_path",
    metavar="FILE.html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a page with charts.",
)
@labelled_mail
def evaluate(
    config_path: Path | None,
    as_json: bool,
    report_path: Path | None,
    ham: tuple[Path, ...],
    spam: tuple[Path, ...],
    mailboxes: tuple[Path, ...],
) -> None:
    """Measure the filter on sorted mail. Junk folders are spam."""
    from postlion.cli.config import load_config
    from postlion.cli.progress import progress_bars
    from postlion.mail.mailboxes import list_labelled
    from postlion.train import charts
    from postlion.train.evaluation import evaluation
    from postlion.train.pages import render
    from postlion.train.scoring import score_mail

    config = load_config(config_path)
    listed = list_labelled(mailboxes, ham, spam)
    with progress_bars() as progress:
        scored = score_mail(config, listed, progress)
    report = evaluation(scored, config.thresholds)
    click.echo(json_line(report) if as_json else "\n".join(map(printable, _lines(report))))
    if report_path:
        drawn = (scored.scores, scored.is_spam, config.thresholds.tag)
        page = render(
            "evaluation.html",
            report=report,
            histogram=charts.histogram(*drawn),
            trade_off=charts.trade_off(*drawn),
        )
        write_page(report_path, page)


def _lines(report: dict[str, Any]) -> list[str]:
    lines = [
        f"Model {report['model']}, tagging from {report['thresholds']['tag']:g}.",
        *report["notes"],
        "",
    ]
    lines.append(" " * 6 + "".join(f"{action:>12}" for action in report["confusion"]["ham"]))
    for label, counts in report["confusion"].items():
        lines.append(f"{label:<6}" + "".join(f"{count:>12,}" for count in counts.values()))
    for name, figures in report["quality"].items():
        lines += ("", "All mail" if name == "all" else name)
        for key in ("ham_tagged", "spam_missed"):
            if rate := figures[key]:
                lines.append(
                    f"  {key.replace('_', ' '):<12}{rate['count']:,} of {rate['of']:,}: "
                    f"{rate['percent']:.2f}% (95% interval {rate['low']:.2f} to {rate['high']:.2f})"
                )
        if figures["mcc"] is not None:
            lines.append(f"  1-ROCA {figures['misranked_percent']:.3f}%, MCC {figures['mcc']:.3f}")
    if report["worst"]:
        lines += ("", "The worst mistakes:")
        lines += (f"  {m['label']:<5}{m['score']:>7.1f}  {m['source']}" for m in report["worst"])
    return lines
