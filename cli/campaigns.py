"""`postlion campaigns`."""

from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from postlion import PostlionError
from postlion.cli.options import MAIL_PATH, config_option
from postlion.cli.output import json_line, printable, write_page

if TYPE_CHECKING:
    from postlion.train.campaigns.lessons import Lessons
    from postlion.train.campaigns.summary import Summary


@click.group()
def campaigns() -> None:
    """See spam as groups of like messages."""


@campaigns.command()
@config_option
@click.option(
    "--categories",
    "files",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A TSV or CSV file with a category and a text in each row.",
)
@click.argument("paths", nargs=-1, type=MAIL_PATH)
def train(config_path: Path | None, files: tuple[Path, ...], paths: tuple[Path, ...]) -> None:
    """Fit the network that `group` reads spam with.

    Subfolders of Junk are categories too. Without categories, it learns from near-duplicates.
    """
    if not (files or paths):
        raise click.UsageError("name some spam, or give --categories FILE.tsv")
    from postlion.cli.config import load_config
    from postlion.cli.progress import progress_bars
    from postlion.store.files import locked
    from postlion.train.campaigns import keeping
    from postlion.train.campaigns.categories import read_categories
    from postlion.train.campaigns.lessons import plan_lessons
    from postlion.train.campaigns.specimens import read_spam
    from postlion.train.plan import INSTALL_HINT

    config = load_config(config_path)
    if not (find_spec("torch") and find_spec("gensim")):
        raise PostlionError(f"training needs torch and gensim: {INSTALL_HINT}")
    with locked(config.state_dir, "campaign-training", wait=False), progress_bars() as progress:
        keeping.prepare(config.state_dir)
        specimens = [specimen for file in files for specimen in read_categories(file)]
        lessons = plan_lessons(specimens + read_spam(paths, config.subject_tag, progress))
        from postlion.train.campaigns.fitting import EPOCHS, fit
        from postlion.train.campaigns.network import Recipe

        fitted = fit(lessons, Recipe(), progress("Fitting the network", EPOCHS))
        network = fitted.network.export(fitted.vocabulary, lessons.categories)
        keeping.publish(config.state_dir, network)
    _print_lessons(lessons)
    if fitted.f1 is not None:
        click.echo(f"F1 on texts held out: {fitted.f1:.1%}.")


@campaigns.command()
@config_option
@click.option(
    "-k", "count", type=click.IntRange(1), help="How many. Default: chosen from the data."
)
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each message.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Also write an HTML page with a map and a timeline.",
)
@click.argument("paths", nargs=-1, required=True, type=MAIL_PATH)
def group(
    config_path: Path | None,
    count: int | None,
    as_json: bool,
    report: Path | None,
    paths: tuple[Path, ...],
) -> None:
    """List the campaigns in some spam, the largest first.

    Of a mailbox that has a Junk folder, only the junk is read.
    """
    from postlion.cli.config import load_config
    from postlion.cli.progress import progress_bars
    from postlion.train.campaigns import grouping, keeping
    from postlion.train.campaigns.specimens import read_spam
    from postlion.train.campaigns.summary import summarise

    config = load_config(config_path)
    network = keeping.load(config.state_dir)
    with progress_bars() as progress:
        specimens = read_spam(paths, config.subject_tag, progress)
    grouped = grouping.group(specimens, network, count)
    summaries = summarise(grouped)
    if as_json:
        for specimen, campaign, category in zip(
            specimens, grouped.campaign_of_each.tolist(), grouped.category_of_each, strict=True
        ):
            line = {"source": specimen.source, "campaign": campaign + 1, "category": category}
            click.echo(json_line(line))
    else:
        click.echo("\n\n".join(map(_as_text, summaries)))
    if report:
        from postlion.train.campaigns.report import render_report

        write_page(report, render_report(grouped, summaries))


def _print_lessons(lessons: "Lessons") -> None:
    counts = Counter(label for label in lessons.labels.tolist() if label >= 0)
    kind = "categories" if lessons.categories else "runs of near-duplicates"
    click.echo(f"Learned {len(counts):,} {kind} from {counts.total():,} texts.")
    for label, category in enumerate(lessons.categories):
        click.echo(f"{counts[label]:>9,}  {printable(category)}")


def _as_text(summary: "Summary") -> str:
    details = {
        "category": summary.category,
        "key words": ", ".join(summary.key_words),
        "dates": summary.period,
        "senders": str(summary.senders),
        "links": str(summary.domains),
        "subject": summary.subject,
    }
    lines = [f"Campaign {summary.number}: {summary.size:,} message{'s' * (summary.size > 1)}"]
    lines += (f"  {name:<10} {value}" for name, value in details.items() if value)
    return "\n".join(map(printable, lines))
