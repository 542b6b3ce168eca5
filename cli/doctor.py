"""`postlion doctor`."""

import shlex
import sys
from collections import Counter
from pathlib import Path

import click

from postlion.cli.diagnosis.report import Level
from postlion.cli.options import config_option
from postlion.cli.output import json_line, printable

_COLOURS = {Level.OK: "green", Level.WARNING: "yellow", Level.PROBLEM: "red"}


@click.command()
@config_option
@click.option(
    "--postfix",
    "postfix_folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder of main.cf and master.cf. Default: Postfix's own.",
)
@click.option("--no-postfix", is_flag=True, help="Postfix runs on another host.")
@click.option(
    "--via",
    "balancers",
    multiple=True,
    metavar="HOST:PORT",
    help="A load balancer through which Postfix reaches postlion.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each result.")
def doctor(
    config_path: Path | None,
    postfix_folder: Path | None,
    no_postfix: bool,
    balancers: tuple[str, ...],
    as_json: bool,
) -> None:
    """Check the settings, the model, the store, the next hop and Postfix, and say what to fix.

    It sends no mail. Exits 1 if it finds a problem; warnings alone exit 0.
    """
    from postlion.cli.diagnosis.checks import PostfixPlace, examine
    from postlion.cli.diagnosis.postconf import tcp_address

    addresses = list(filter(None, map(tcp_address, balancers)))
    if len(addresses) < len(balancers):
        raise click.BadParameter("use HOST:PORT, such as 10.0.0.5:10025", param_hint="--via")
    postfix = None if no_postfix else PostfixPlace(postfix_folder, addresses)
    counts: Counter[Level] = Counter()
    for part, note in examine(config_path, postfix):
        counts[note.level] += 1
        if postfix_folder:  # Pasted without it, the fix would edit another Postfix.
            program = f"postconf -c {shlex.quote(str(postfix_folder))} -"
            note = note._replace(fix=note.fix.replace("postconf -", program))
        if as_json:
            click.echo(json_line({"check": part, **note._asdict()}))
            continue
        level = click.style(f"{note.level:<8}", fg=_COLOURS[note.level])
        click.echo(f"{level} {part:<9} {printable(note.text)}")
        if note.fix:
            click.echo(f"{'fix:':>18} {printable(note.fix)}")
    if not as_json:
        found = [f"{n} {level}{'s' * (n > 1)}" for level, n in counts.items() if level != Level.OK]
        click.echo(f"\nFound {' and '.join(sorted(found))}." if found else "\nAll is well.")
    sys.exit(1 if counts[Level.PROBLEM] else 0)
