"""Hostile clients against one worker under a memory cap, while ordinary mail is timed beside them.

It needs root, Debian's postfix and the `images` extra. It fails if the worker dies or meets an
error, or if any ordinary message is not passed.
"""

import itertools
import multiprocessing
import resource
import time
from collections import Counter
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import attacks
from corpora import row
from load import memory_mb, milter_script, play, smtp_script
from rig import arguments, discarding_sink, gateway_with, mail_in, trained_state

from postlion.filters.settings import ChainSettings
from support.gateway import Gateway

HEADROOM = 600 * 10**6  # Bytes that the worker may allocate beyond what it starts with.
PAUSE = 0.01


def nothing(gateway: Gateway) -> list[attacks.Answer]:
    time.sleep(5)
    return []


def send_ordinary_mail(gateway: Gateway, mail: list[bytes], parent: Connection) -> None:
    """In a process of its own, by SMTP and the milter in turn, until told to report."""
    ways = itertools.cycle([(gateway.port, smtp_script), (gateway.milter_port, milter_script)])
    waits = []
    for raw, (port, script) in zip(itertools.cycle(mail), ways):
        job, start = (port, script(raw)), time.perf_counter()
        play([job])
        waits.append(time.perf_counter() - start)
        if parent.poll(PAUSE):
            return parent.send(sorted(waits))
    return None


def try_out(attack: Callable[[Gateway], list[attacks.Answer]], gateway: Gateway, mail) -> None:
    (worker,) = gateway.workers()
    Path(f"/proc/{worker}/clear_refs").write_text("5")  # Starts its peak afresh.
    ours, theirs = multiprocessing.Pipe()
    sender = multiprocessing.get_context("fork").Process(
        target=send_ordinary_mail, args=(gateway, mail, theirs), daemon=True
    )
    sender.start()
    theirs.close()
    answers = attack(gateway)
    ours.send("report")
    waits = ours.recv()
    sender.join()
    gateway.assert_no_errors()
    counts = Counter(answer for answer, _ in answers)
    row(
        attack.__name__.replace("_", " "),
        ", ".join(f"{count:,} × {answer}" for answer, count in sorted(counts.items())),
        f"{max((seconds for _, seconds in answers), default=0):.1f}",
        f"{memory_mb(worker, 'VmHWM'):.0f}",
        len(waits),
        *(f"{1000 * waits[len(waits) * percent // 100]:.0f}" for percent in (50, 99)),
    )


def main(corpora: Path, state: Path | None, only: list[str] | None) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (8192, 8192))
    mail = [raw for raw in mail_in(corpora / "spamassassin/test") if len(raw) < 16_000]
    default_chain = [options.filter for options in ChainSettings().chain]
    plan = {
        tuple(default_chain): [
            *(nothing, attacks.smuggling, attacks.endless_lines, attacks.floods),
            *(attacks.idle_connections, attacks.trickling_connections, attacks.large_messages),
            *(attacks.many_parts, attacks.deep_nesting, attacks.costly_text, attacks.zip_bombs),
        ],
        ("images", *default_chain): [attacks.pixel_bombs],
    }
    row("Attack", "Answers", "Slowest, s", "Peak MB", "Ordinary messages", "Median, ms", "p99, ms")
    with trained_state(corpora, state) as state, discarding_sink() as sink:
        for chain, trials in plan.items():
            if not (trials := [t for t in trials if not only or t.__name__ in only]):
                continue
            settings = {"chain": chain, "client_timeout": attacks.CLIENT_TIMEOUT}
            with gateway_with(state, sink, **settings) as gateway:
                play([(gateway.port, smtp_script(raw)) for raw in mail[:200]])
                (worker,) = gateway.workers()
                cap = int(memory_mb(worker, "VmData") * 1e6) + HEADROOM
                resource.prlimit(worker, resource.RLIMIT_DATA, (cap, cap))
                for attack in trials:
                    try_out(attack, gateway, mail)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", metavar="ATTACK", help="such as large_messages")
    main(**vars(parser.parse_args()))
