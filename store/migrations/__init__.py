"""Alembic's migrations. Revision N is the file versions/vN_NAME.py."""

from pathlib import Path

from sqlalchemy import Connection

from postlion import PostlionError


def latest_revision() -> str:
    """From the files' names, since importing Alembic takes longer than most commands."""
    scripts = Path(__file__).with_name("versions").glob("v*_*.py")
    return str(max(int(script.name[1:].partition("_")[0]) for script in scripts))


def upgrade(connection: Connection, name: str, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "postlion.store:migrations")
    try:
        command.upgrade(config, revision)
    except CommandError as error:
        raise PostlionError(f"{name} is from a later release: {error}") from error
