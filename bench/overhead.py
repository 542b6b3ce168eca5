"""The CPU time of the SMTP proxy beside the milter's, and its rate on large mail.

One worker serves both, in alternating rounds, so that a busy machine slows them alike. Each message
has a connection of its own.
"""

import base64
import random
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from corpora import row
from load import (
    cpu_seconds,
    measure,
    milter_script,
    milter_session,
    milter_steps,
    play,
    smtp_script,
    smtp_session,
)
from rig import arguments, discarding_sink, gateway_with, mail_in, trained_state

from support.gateway import Gateway
from support.postfix import Postfix

ROUND = 200  # Messages.
Sender = Callable[[list[bytes]], object]


def compare(name: str, gateway: Gateway, mail: list[bytes], milter: Sender, proxy: Sender) -> None:
    pids, spent = [gateway.process.pid], {milter: 0.0, proxy: 0.0}
    for send in spent:
        send(mail[-ROUND:])
    for start in range(0, len(mail), ROUND):
        for send in spent:
            before = cpu_seconds(pids)
            send(mail[start : start + ROUND])
            spent[send] += cpu_seconds(pids) - before
    times = (f"{1000 * seconds / len(mail):.2f}" for seconds in spent.values())
    row(name, *times, f"{spent[proxy] / spent[milter]:.2f}")


def over_smtp(port: int, mail: list[bytes]) -> None:
    measure(smtp_session, port, [], mail)


def directly(gateway: Gateway, mail: list[bytes]) -> None:
    def milter(some: list[bytes]) -> None:
        measure(milter_session, gateway.milter_port, [], list(map(milter_steps, some)))

    compare("a command at a time", gateway, mail, milter, partial(over_smtp, gateway.port))
    compare(
        "pipelining",
        gateway,
        mail,
        lambda some: play([(gateway.milter_port, milter_script(raw)) for raw in some]),
        lambda some: play([(gateway.port, smtp_script(raw)) for raw in some]),
    )


def through_postfix(gateway: Gateway, sink: int, mail: list[bytes]) -> None:
    for mode in ("before-queue", "after-queue"):
        with ExitStack() as running:
            sites = [Postfix(m, sink, gateway.port, gateway.milter_port) for m in ("milter", mode)]
            for postfix in sites:
                lenient = "smtpd_data_restrictions=", "message_size_limit=0"
                running.enter_context(postfix.configured(*lenient))
            gateway.reload(next_hop=f"127.0.0.1:{sites[1].return_port}")

            def send(postfix: Postfix, some: list[bytes]) -> None:
                over_smtp(postfix.port, some)
                postfix.wait_until_empty()

            compare(f"Postfix, {mode}", gateway, mail, *(partial(send, site) for site in sites))


def large_mail(gateway: Gateway, mail: list[bytes]) -> None:
    noise = base64.encodebytes(random.randbytes(18_000_000)).replace(b"\n", b"\r\n")
    attached = b"Content-Type: application/pdf\r\nContent-Transfer-Encoding: base64\r\n\r\n"
    text = b"Subject: archive\r\n\r\n" + b"".join(mail) * 8
    row("Large mail", "MB", "MB a second of CPU")
    for name, whole in {"attachment": attached + noise, "text": text}.items():
        for size in (10**6, 25 * 10**6):
            raw = whole[: whole.rindex(b"\n", 0, size) + 1]
            jobs = [(gateway.port, smtp_script(raw))] * (200 * 10**6 // size)
            before = cpu_seconds([gateway.process.pid])
            play(jobs, 2)
            seconds = cpu_seconds([gateway.process.pid]) - before
            row(name, size // 10**6, f"{len(jobs) * len(raw) / 1e6 / seconds:.0f}")


def main(corpora: Path, state: Path | None) -> None:
    mail = mail_in(corpora / "spamassassin/test")
    with (
        trained_state(corpora, state) as state,
        discarding_sink() as sink,
        gateway_with(state, sink) as gateway,
    ):
        large_mail(gateway, mail)
        row("Client, with small mail", "Milter, CPU ms", "Proxy, CPU ms", "Ratio")
        directly(gateway, mail)
        through_postfix(gateway, sink, mail[:800])


if __name__ == "__main__":
    main(**vars(arguments(__doc__).parse_args()))
