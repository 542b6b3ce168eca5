"""Alembic's migrations. Revision N is the file versions/vN_NAME.py."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from postlion import PostlionError

if TYPE_CHECKING:
    from sqlalchemy import Connection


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


def upgrade(connection: "Connection", name: str, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "postlion.store:migrations")
    try:
        command.upgrade(config, revision)
    except CommandError as error:
        raise PostlionError(f"{name} is from a later release: {error}") from error
