"""`postlion serve`."""

import os
from collections.abc import Callable
from functools import partial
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
    from postlion.gateway.logs import set_format, start_logging
    from postlion.gateway.metrics import STORE_ERRORS
    from postlion.gateway.screening import Screening
    from postlion.gateway.supervisor import Supervisor
    from postlion.gateway.totals import SharedTotals
    from postlion.store import spool
    from postlion.store.database import Database
    from postlion.train.corrections import Teacher
    from postlion.train.following import Follower

    totals = SharedTotals()

    def load() -> Screening:
        config = load_config(config_path)
        set_format(config.log_format)
        if config.store:  # Or a new machine would score its first mail with the starter.
            Follower(config).catch_up(Database(config))
        return Screening(config, Chain(config), totals)

    def following(screening: Screening) -> Callable[[], None] | None:
        def count_failure() -> None:
            screening.metrics.count(STORE_ERRORS)
            screening.metrics.publish()

        if screening.settings.store is None:
            return None
        return partial(Follower(screening.settings).follow, os.getpid(), count_failure)

    def waiting_reports(screening: Screening) -> Callable[[], None] | None:
        folder = screening.settings.corrections.spool
        if folder is None or not spool.waiting(folder):
            return None
        return lambda: Teacher(screening.settings).drain(folder)

    start_logging()
    errands = {"take users' reports": waiting_reports, "follow the shared store": following}
    Supervisor(load, errands).run()
