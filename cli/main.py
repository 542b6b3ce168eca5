"""The `postlion` command. Each subcommand's module is imported only when it is called."""

import gc
import importlib
import os
from typing import Any

import click

from postlion import PostlionError

COMMANDS = (
    "serve",
    "train",
    "check",
    "inspect",
    "learn",
    "forget",
    "evaluate",
    "tune",
    "models",
    "campaigns",
    "explain",
    "quarantine",
    "digest",
    "console",
    "doctor",
)


# These only score, so they need no BLAS threads, which take a while to start.
_SINGLE_THREADED = ("serve", "check", "inspect")


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if cmd_name in _SINGLE_THREADED:
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        command: click.Command = getattr(
            importlib.import_module(f"postlion.cli.{cmd_name}"), cmd_name
        )
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except PostlionError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=LazyCommands)
@click.version_option(package_name="postlion")
def main() -> None:
    """A spam-filtering gateway for Postfix that reads Chinese and English."""


def run() -> None:
    """The installed program. Collecting garbage while it starts and ends is a fifth of `check`."""
    gc.set_threshold(50_000)
    # On a busy mail server, torch's threads would spin for each other: six times as long.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        main()
    finally:
        gc.freeze()
