"""`postlion check`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from postlion import PostlionError
from postlion.cli.options import config_option
from postlion.cli.output import json_line, printable

if TYPE_CHECKING:
    from postlion.filters.chain import Chain
    from postlion.filters.verdict import Verdict


@click.command()
@config_option
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each message.")
@click.argument(
    "paths",
    nargs=-1,
    required=True,
    type=click.Path(path_type=Path, allow_dash=True, readable=False),
)
def check(config_path: Path | None, as_json: bool, paths: tuple[Path, ...]) -> None:
    """Score files, folders, Maildirs, mboxes, or - for standard input.

    Exits 0 when every message was scored, whether or not it is spam.
    """
    import asyncio

    from postlion.cli.config import load_config
    from postlion.filters.chain import Chain

    if not asyncio.run(_check_all(Chain(load_config(config_path)), paths, as_json)):
        sys.exit(1)


async def _check_all(chain: "Chain", paths: tuple[Path, ...], as_json: bool) -> bool:
    from postlion.mail.envelope import Envelope

    all_scored = True
    for found in (found for path in paths for found in _read(path)):
        if isinstance(found, PostlionError):
            click.echo(f"Error: {printable(str(found))}", err=True)
            all_scored = False
        else:
            source, raw = found
            verdict = await chain.judge(Envelope(), raw)
            click.echo(_as_json(source, verdict) if as_json else _as_text(source, verdict))
    return all_scored


def _read(path: Path) -> Iterator[tuple[str, bytes] | PostlionError]:
    """Errors are passed on, not raised, so that one bad file does not stop the rest."""
    from postlion.mail.mailboxes import list_mail

    stored = None
    try:
        for stored in list_mail(path):
            try:
                if raw := stored.read():
                    yield stored.source, raw
                elif raw is not None:
                    yield PostlionError(f"{stored.source} is empty")
            except PostlionError as error:
                yield error
        if stored is None:
            yield PostlionError(f"{path} holds no mail")
    except PostlionError as error:
        yield error


def _as_json(source: str, verdict: "Verdict") -> str:
    findings = [
        {"filter": f.filter, "points": f.points, "reason": f.reason} for f in verdict.findings
    ]
    return json_line(
        {
            "source": source,
            "action": verdict.action,
            "score": verdict.score,
            "findings": findings,
            "model": verdict.model_version,
        }
    )


def _as_text(source: str, verdict: "Verdict") -> str:
    lines = [f"{source}: {verdict.action}, score {verdict.score:.1f}"]
    lines += (f"  {f.points:+7.1f}  {f.filter}: {f.reason}" for f in verdict.findings)
    return "\n".join(map(printable, lines))
