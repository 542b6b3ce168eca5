"""How `explain` and `quarantine` print what was stored about a message."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from postlion.cli.output import printable
from postlion.store.records import StoredFinding


def local_time(seconds: float, separator: str = " ") -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(separator, "seconds")


def labelled_lines(facts: Mapping[str, str]) -> list[str]:
    return [f"  {f'{label}:':<15}{printable(text)}" for label, text in facts.items() if text]


def finding_lines(findings: Iterable[StoredFinding]) -> Iterator[str]:
    for finding in findings:
        limit = " [may only tag]" if finding.tag_only and finding.points > 0 else ""
        yield printable(f"  {finding.points:+7.1f}  {finding.filter}: {finding.reason}{limit}")
