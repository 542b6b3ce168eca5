"""Alembic's migrations. Revision N is the file versions/vN_NAME.py."""

from collections.abc import Callable
from pathlib import Path
from typing import Any


def latest_revision() -> str:
    """From the files' names, since importing Alembic takes longer than most commands."""
    scripts = Path(__file__).with_name("versions").glob("v*_*.py")
    return str(max(int(script.name[1:].partition("_")[0]) for script in scripts))


def is_current(execute: Callable[[str], Any], is_postgresql: bool) -> bool:
    has_table = (
        "SELECT count(to_regclass('alembic_version'))"
        if is_postgresql
        else "SELECT count(*) FROM sqlite_master WHERE name = 'alembic_version'"
    )
    if not execute(has_table).fetchone()[0]:
        return False
    revisions = execute("SELECT version_num FROM alembic_version")
    return [row[0] for row in revisions] == [latest_revision()]
