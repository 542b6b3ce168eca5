"""Mail through a real Postfix while everything around the gateway is broken in turn.

Each fault waits for proof that it struck, so a slow machine makes the run longer and no weaker.
"""

import itertools
import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from postlion.filters.starter_model import starter_version
from postlion.store.models import ModelStore, write_version
from support import is_listening, wait_for
from support.gateway import Gateway
from support.numbered import Account, Senders, account_for
from support.postfix import Postfix
from support.saboteur import KINDS, STEPS, Saboteur
from support.sink import Sink

MODES = ("after-queue", "before-queue", "milter")
_WORKERS = 2
_PATIENCE = 120
# Postfix would otherwise wait minutes before trying again.
_IMPATIENT = [f"{name}=1s" for name in ("queue_run_delay", "minimal_backoff_time")]
_IMPATIENT += ["maximal_backoff_time=1s", "smtpd_error_sleep_time=0"]
_IMPATIENT += ["default_destination_concurrency_failed_cohort_limit=1000000"]


class NoSmallDiskError(Exception):
    """This machine does not let us mount a tmpfs."""


class Faults:
    def __init__(self, gateway: Gateway, saboteur: Saboteur, sink: Sink, state_dir: Path) -> None:
        self._gateway, self._saboteur, self._sink = gateway, saboteur, sink
        self._models = ModelStore(state_dir)

    def one_round(self, mode: str) -> list[Callable[[], None]]:
        faults = [self.fill_the_disk, self.kill_a_worker, self.swap_the_model, self._gateway.reload]
        faults += [self.offer_a_corrupt_model, self.corrupt_the_model_in_use, self.kill_the_parent]
        if mode != "milter":  # A milter has no next hop.
            faults += [partial(self.break_the_hop, step, kind) for step in STEPS for kind in KINDS]
        return faults

    def let_mail_flow(self, messages: int = 1) -> None:
        goal = self._sink.messages.qsize() + messages
        self._until(lambda: self._sink.messages.qsize() >= goal)

    def break_the_hop(self, step: str, kind: str) -> None:
        self._until(self._saboteur.arm(step, kind).is_set)

    def kill_a_worker(self) -> None:
        self._kill_workers(1)

    def kill_the_parent(self) -> None:
        self._gateway.process.kill()
        self._gateway.process.wait()
        self._restart()

    def fill_the_disk(self) -> None:
        """Until the quarantine has failed, and the gateway has had to start on the full disk."""
        filler = self._models.state_dir / "filler"
        with self._logged("deferring mail for the quarantine"), filler.open("wb", 0) as file:
            for block in (1 << 20, 1):
                with suppress(OSError):
                    while True:
                        file.write(bytes(block))
        self._gateway.close()
        self._restart()
        self.let_mail_flow()
        filler.unlink()

    def swap_the_model(self) -> None:
        name = self._models.new_name()
        with self._logged(f"now using model {name}"):
            self._models.publish(replace(starter_version(), name=name))

    def offer_a_corrupt_model(self) -> None:
        good, name = self._models.active_name(), self._models.new_name()
        with self._models.drafting(name) as draft:
            write_version(draft, starter_version())
            scribble_on_weights(draft)
        with self._logged("does not match its checksum"):
            self._models.activate(name)
        self._kill_workers(_WORKERS)
        self._models.activate(good)

    def corrupt_the_model_in_use(self) -> None:
        self.swap_the_model()
        weights = scribble_on_weights(self._models.folder / self._models.active_name())
        self.let_mail_flow(5)
        os.truncate(weights, 100)
        self._kill_workers(_WORKERS)
        with self._logged("reload failed"):
            self._gateway.reload()
        self.swap_the_model()

    def _kill_workers(self, count: int) -> None:
        gateway = self._gateway
        self._until(lambda: len(gateway.workers()) == _WORKERS)
        doomed = set(list(gateway.workers())[:count])
        for pid in doomed:
            os.kill(pid, signal.SIGKILL)
        self._until(lambda: len(gateway.workers() - doomed) == _WORKERS)
        self.let_mail_flow()

    def _restart(self) -> None:
        gateway = self._gateway
        ports = gateway.port, gateway.milter_port, gateway.metrics_port
        self._until(lambda: not any(map(is_listening, ports)))
        gateway.assert_no_errors()
        gateway.start()

    @contextmanager
    def _logged(self, text: str) -> Iterator[None]:
        before = self._gateway.log().count(text)
        yield
        self._until(lambda: self._gateway.log().count(text) > before)

    def _until(self, condition: Callable[[], object]) -> None:
        wait_for(condition, lambda: self._gateway.log()[-3000:], _PATIENCE)


def scribble_on_weights(folder: Path) -> Path:
    """In place, and so that all mail would look like spam."""
    path = folder / "tsvm-nb.weights.npy"
    with path.open("r+b") as file:
        file.seek(128)  # The header stays valid.
        file.write(b"\x7f" * (path.stat().st_size - 128))
    return path


@contextmanager
def _small_disk(folder: Path, megabytes: int) -> Iterator[Path]:
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
    if (result := subprocess.run(mount, capture_output=True, text=True)).returncode:
        raise NoSmallDiskError(result.stderr)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def run(mode: str, messages: int, senders: int, gap: int) -> tuple[int, Account]:
    """Go on until every fault has struck and Postfix has accepted that many messages.

    `gap` messages are delivered after each fault. Return the number of faults, and the account.
    """
    with (
        tempfile.TemporaryDirectory() as home,
        _small_disk(Path(home, "state"), 64 + messages // 250) as state_dir,
        Sink() as sink,
    ):
        thresholds = {"quarantine": 500, "reject": None}
        gateway = Gateway(Path(home), workers=_WORKERS, thresholds=thresholds, next_hop_timeout=1)
        postfix = Postfix(mode, sink.port, gateway.port, gateway.milter_port)
        with postfix.configured(*_IMPATIENT), Saboteur(postfix.return_port) as saboteur:
            gateway.configure(next_hop=f"127.0.0.1:{saboteur.port}", stop_timeout=2)
            if mode != "milter":
                gateway.configure(mode=mode)
            faults = Faults(gateway, saboteur, sink, state_dir)
            one_round = faults.one_round(mode)
            with gateway:
                with Senders(postfix, senders) as sent:
                    for struck, fault in enumerate(itertools.cycle(one_round)):
                        faults.let_mail_flow(gap)
                        if struck >= len(one_round) and len(sent.accepted) >= messages:
                            break
                        fault()
                postfix.wait_until_empty(_PATIENCE)
                gateway.assert_no_errors()
            return struck, account_for(sent, postfix, sink, state_dir)
