"""Options that several commands share."""

from pathlib import Path

import click

config_option = click.option(
    "-c",
    "--config",
    "config_path",
    envvar="POSTLION_CONFIG",
    show_envvar=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The YAML file. Default: /etc/postlion/postlion.yaml, if it exists.",
)

MAIL_PATH = click.Path(exists=True, allow_dash=True, path_type=Path)
