"""The parent process. It loads settings and model, owns the listeners, and keeps workers alive.

SIGHUP starts new workers and lets the old ones finish their connections, so nothing is dropped
and the model is always shared. If the new settings are unusable, the old ones stay.
"""

import gc
import logging
import os
import resource
import select
import signal
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import uvloop

from postlion import PostlionError
from postlion.gateway.errand import Errand, Job
from postlion.gateway.listeners import Listeners
from postlion.gateway.logs import set_format
from postlion.gateway.maildir import Maildir
from postlion.gateway.screening import Screening
from postlion.gateway.systemd import notify
from postlion.gateway.worker import RETIRE, work

log = logging.getLogger(__name__)

SIGNALS = (signal.SIGHUP, signal.SIGTERM, signal.SIGINT, signal.SIGCHLD)
RESTART_PAUSE = 0.5  # Seconds between rounds of replacement, should workers keep dying.
ERRAND_PAUSE = 0.5
KILL_MARGIN = 2  # Seconds past stop_timeout after which a worker counts as stuck.


class Supervisor:
    def __init__(
        self,
        load: Callable[[], Screening],
        errands: Mapping[str, Callable[[Screening], Job | None]],
    ) -> None:
        """`load` reads settings and model afresh, or raises PostlionError.

        Each of `errands` says what it is for, and gives the work that is due beside the mail.
        """
        self._errands = [self._errand(purpose, due) for purpose, due in errands.items()]
        self._load = load
        self._listeners = Listeners()
        self._workers: set[int] = set()
        self._retiring: set[int] = set()
        self._next_start = 0.0
        self._signals_in, self._signals_out = os.pipe()
        self._lifeline_in, self._lifeline_out = os.pipe()

    def run(self) -> None:
        os.set_blocking(self._signals_out, False)
        signal.set_wakeup_fd(self._signals_out)
        for number in SIGNALS:
            signal.signal(number, lambda *_: None)  # The number arrives through the pipe.
        _allow_many_connections()
        self._configure()
        try:
            self._start_workers()
            self._announce("ready")
            while True:
                short_handed = len(self._workers) < self._wanted_workers()
                received = self._wait(RESTART_PAUSE / 5 if short_handed else ERRAND_PAUSE)
                if signal.SIGTERM in received or signal.SIGINT in received:
                    return
                if signal.SIGHUP in received:
                    self._reload()
                # A replacement starts with what is loaded here. The workers report any failure.
                with suppress(Exception):
                    self._screening.chain.refresh()
                if time.monotonic() >= self._next_start:
                    self._start_workers()
                for errand in self._errands:
                    errand.tend()
        finally:
            self._stop()

    def _errand(self, purpose: str, due: Callable[[Screening], Job | None]) -> Errand:
        return Errand(purpose, lambda: due(self._screening), self._detach_errand)

    def _stop_errands(self) -> None:
        for errand in self._errands:
            errand.stop()

    def _configure(self) -> None:
        screening = self._load()
        screening.chain.warm_up()
        if isinstance(maildir := screening.settings.next_hop, Path):
            try:
                Maildir(maildir).create()
            except OSError as error:
                raise PostlionError(
                    f"cannot create {maildir}: {error.strerror}; check next_hop"
                ) from None
        self._listeners.update(screening.settings.listen)
        self._screening = screening
        # A worker's collector would write to every object, and so copy the shared pages.
        gc.unfreeze()
        gc.collect()
        gc.freeze()

    def _reload(self) -> None:
        notify(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            self._configure()
        except Exception as error:
            set_format(self._screening.settings.log_format)
            unforeseen = not isinstance(error, PostlionError)
            log.error("reload failed, the old settings stay: %s", error, exc_info=unforeseen)
            notify("READY=1\nSTATUS=The last reload failed; see the log")
            return
        self._stop_errands()  # They have the old settings.
        _signal_all(self._workers, RETIRE)
        self._retiring |= self._workers
        self._workers = set()
        self._start_workers()
        self._announce("reloaded")

    def _stop(self) -> None:
        notify("STOPPING=1")
        self._stop_errands()
        self._listeners.close()
        self._retiring |= self._workers
        self._workers = set()
        _signal_all(self._retiring, signal.SIGTERM)
        deadline = time.monotonic() + self._screening.settings.stop_timeout + KILL_MARGIN
        while self._retiring and (remaining := deadline - time.monotonic()) > 0:
            self._wait(remaining)
        _signal_all(self._retiring, signal.SIGKILL)
        log.info("stopped")

    def _announce(self, event: str) -> None:
        settings = self._screening.settings
        facts = [f"{key}={address}" for key, address in settings.listen if address]
        if settings.listen.smtp:
            facts += [f"mode={settings.mode}", f"next_hop={settings.next_hop}"]
        facts += [f"workers={len(self._workers)}", f"model={self._screening.chain.model_version}"]
        log.info("%s: %s", event, " ".join(facts))
        notify(f"READY=1\nSTATUS={' '.join(facts)}")

    def _wait(self, timeout: float | None) -> bytes:
        """Return the numbers of the signals that came, having buried dead workers."""
        readable, _, _ = select.select([self._signals_in], [], [], timeout)
        received = os.read(self._signals_in, 4096) if readable else b""
        for pid in self._workers | self._retiring:
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                if pid in self._workers:
                    code = os.waitstatus_to_exitcode(status)
                    cause = f"signal {-code}" if code < 0 else f"exit status {code}"
                    log.warning("worker %d died (%s); replacing it", pid, cause)
                self._workers.discard(pid)
                self._retiring.discard(pid)
        return received

    def _wanted_workers(self) -> int:
        if self._screening.settings.workers:
            return self._screening.settings.workers
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1

    def _start_workers(self) -> None:
        for _ in range(self._wanted_workers() - len(self._workers)):
            self._next_start = time.monotonic() + RESTART_PAUSE
            # Held back until the worker has handlers of its own.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [*SIGNALS, RETIRE])
            try:
                if (pid := os.fork()) == 0:
                    self._become_worker()
                self._workers.add(pid)
            except OSError as error:
                log.error("cannot start a worker: %s", error)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _detach(self) -> None:
        signal.set_wakeup_fd(-1)
        for descriptor in (self._signals_in, self._signals_out, self._lifeline_out):
            os.close(descriptor)
        # A terminal sends these to the whole group, but acting on them is the parent's job.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)

    def _detach_errand(self) -> None:
        self._detach()
        for listener in self._listeners.sockets.values():
            listener.close()

    def _become_worker(self) -> NoReturn:
        status = 1
        try:
            self._detach()
            loop = uvloop.new_event_loop()
            loop.run_until_complete(work(self._screening, self._listeners, self._lifeline_in))
            status = 0
        except BaseException:
            log.exception("worker failed")
        finally:
            os._exit(status)


def _allow_many_connections() -> None:
    """The usual soft limit of 1,024 files is reached by 500 clients and their next hops."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError, OSError):  # macOS refuses its own hard limit.
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def _signal_all(pids: Iterable[int], number: signal.Signals) -> None:
    for pid in pids:
        os.kill(pid, number)
