"""Run the migrations, inside the caller's transaction."""

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection

from postlion import PostlionError


def upgrade(connection: Connection, name: str, revision: str = "head") -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "postlion.store:migrations")
    try:
        command.upgrade(config, revision)
    except CommandError as error:
        raise PostlionError(f"{name} is from a later release: {error}") from error
