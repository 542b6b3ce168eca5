"""`postlion serve`."""

from collections.abc import Callable
from pathlib import Path

import click

from postlion.cli.options import config_option


@click.command()
@config_option
def serve(config_path: Path | None) -> None:
    """Run the gateway: the SMTP proxy and the milter.

    SIGHUP reloads the settings and the model. SIGTERM finishes the messages in hand and exits.
    """
    # Imported here so that `postlion --help` need not load the server.
    from postlion.cli.config import load_config
    from postlion.filters.chain import Chain
    from postlion.gateway.logs import start_logging
    from postlion.gateway.screening import Screening
    from postlion.gateway.supervisor import Supervisor
    from postlion.store import spool

    def load() -> Screening:
        config = load_config(config_path)
        return Screening(config, Chain(config))

    def waiting_reports(screening: Screening) -> Callable[[], None] | None:
        settings = screening.chain.settings
        folder = settings.corrections.spool
        if folder is None or not spool.waiting(folder):
            return None

        def take_them() -> None:
            from postlion.train.corrections import Teacher  # Workers never load the database.

            Teacher(settings).drain(folder)

        return take_them

    start_logging()
    Supervisor(load, waiting_reports).run()
