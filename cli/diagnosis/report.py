"""What one of `postlion doctor`'s checks has to say."""

from enum import StrEnum
from typing import NamedTuple


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"  # Mail flows, but not as well as it could.
    PROBLEM = "problem"  # Mail is lost, bounced, held up or not filtered.


class Note(NamedTuple):
    level: Level
    text: str
    fix: str = ""


def ok(text: str) -> Note:
    return Note(Level.OK, text)


def warning(text: str, fix: str) -> Note:
    return Note(Level.WARNING, text, fix)


def problem(text: str, fix: str = "") -> Note:
    return Note(Level.PROBLEM, text, fix)
