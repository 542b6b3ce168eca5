"""Send mail to a milter or an SMTP server on loopback, and measure the server's CPU time."""

import contextlib
import itertools
import re
import selectors
import smtplib
import socket
import struct
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from postlion.gateway.smtp_wire import encode_data

CONNECTIONS = 8


def family(pids: list[int]) -> set[int]:
    parents = {}
    for entry in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(entry.parent.name)] = int(entry.read_text().rsplit(")", 1)[1].split()[1])
    members = set(pids)
    while born := {pid for pid, parent in parents.items() if parent in members} - members:
        members |= born
    return members


def cpu_seconds(pids: list[int]) -> float:
    """Of these processes and their living descendants, to the nanosecond."""
    threads = (
        stat for pid in family(pids) for stat in Path(f"/proc/{pid}/task").glob("*/schedstat")
    )
    return sum(int(stat.read_text().split()[0]) for stat in threads) / 1e9


def milter_steps(raw: bytes) -> list[tuple[bytes, bytes, int, int]]:
    """One message as (command, data, 'leave it out' flag, 'no reply' flag)."""
    head, _, body = raw.replace(b"\r\n", b"\n").partition(b"\n\n")
    steps = [
        (b"C", b"mx.example.org\x004\x00\x19192.0.2.1\0", 0x1, 0x1000),
        (b"H", b"mx.example.org\0", 0x2, 0x2000),
        (b"M", b"<a@example.org>\0", 0x4, 0x4000),
        (b"R", b"<b@example.com>\0", 0x8, 0x8000),
        (b"T", b"", 0x200, 0x10000),
    ]
    for field in (
        head.replace(b"\0", b"").replace(b"\n ", b"\0 ").replace(b"\n\t", b"\0\t").split(b"\n")
    ):
        name, colon, value = field.replace(b"\0", b"\n").partition(b":")
        if colon and name and b" " not in name:
            steps.append((b"L", name + b"\0" + value.lstrip(b" ") + b"\0", 0x20, 0x80))
    steps.append((b"N", b"", 0x40, 0x40000))
    body = body.replace(b"\n", b"\r\n")
    return steps + [(b"B", body[i : i + 65535], 0x10, 0x80000) for i in range(0, len(body), 65535)]


def milter_session(port: int, steps: list[tuple[bytes, bytes, int, int]]) -> None:
    """Send one message on a connection of its own."""
    with (
        socket.create_connection(("127.0.0.1", port), timeout=120) as sock,
        sock.makefile("rwb") as stream,
    ):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def send(command: bytes, data: bytes = b"") -> None:
            stream.write(struct.pack("!I", len(data) + 1) + command + data)

        def receive() -> bytes:
            stream.flush()
            return stream.read(struct.unpack("!I", stream.read(4))[0])

        send(b"O", struct.pack("!III", 6, 0x1FF, 0xFFBFF))
        wanted = struct.unpack("!III", receive()[1:13])[2]
        for command, data, leave_out, no_reply in steps:
            if not wanted & leave_out:
                send(command, data)
                if not wanted & no_reply:
                    receive()
        send(b"E")
        while (reply := receive()[:1]) not in b"acdrty":
            pass
        send(b"Q")
    assert reply != b"t", "the milter deferred a message"


def smtp_session(port: int, raw: bytes) -> None:
    """Send one message on a connection of its own, as a before-queue Postfix does."""
    with smtplib.SMTP("127.0.0.1", port, "mx.example.org", 120) as smtp:
        smtp.sendmail("a@example.org", "b@example.com", raw)


def measure(session, port: int, pids: list[int], mail: list) -> dict[str, float]:
    def timed(message) -> float:
        start = time.perf_counter()
        session(port, message)
        return time.perf_counter() - start

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        cpu, start = cpu_seconds(pids), time.perf_counter()
        waits = sorted(pool.map(timed, mail))
        wall, cpu = time.perf_counter() - start, cpu_seconds(pids) - cpu
    return {
        "cpu_ms": 1000 * cpu / len(mail),
        "per_second": len(mail) / wall,
        "p99_ms": 1000 * waits[len(waits) * 99 // 100],
    }


# A script is what to send at each step, and how the reply that ends the step ends.
Script = list[tuple[bytes, bytes]]


def milter_script(raw: bytes) -> Script:
    """For postlion alone, whose choice of events is known. Its last packet is "continue"."""

    def packet(command: bytes, data: bytes = b"") -> bytes:
        return struct.pack("!I", len(data) + 1) + command + data

    events = b"".join(packet(c, data) for c, data, _, _ in milter_steps(raw) if c not in b"TN")
    offer = packet(b"O", struct.pack("!III", 6, 0x1FF, 0xFFBFF))
    return [(offer, b""), (events + packet(b"E"), packet(b"c"))]


def smtp_script(raw: bytes) -> Script:
    """Pipelined, as an after-queue Postfix is. The message's lines must end in CRLF."""
    envelope = b"MAIL FROM:<a@example.org>\r\nRCPT TO:<b@example.com>\r\nDATA\r\n"
    return [
        (b"", b"\r\n"),
        (b"EHLO mx.example.org\r\n", b"SOURCE\r\n"),
        (envelope, b"<CR><LF>\r\n"),
        (b"".join(encode_data([raw])) + b"QUIT\r\n", b"250 2.0.0 Ok\r\n221 Bye\r\n"),
    ]


def play(jobs: Iterable[tuple[int, Script]], connections: int = CONNECTIONS) -> None:
    """Each script on its own connection to its port, from one thread, at a small cost in CPU."""
    jobs = iter(jobs)
    selector = selectors.DefaultSelector()

    def begin() -> None:
        for port, script in itertools.islice(jobs, 1):
            sock = socket.socket()
            sock.connect(("127.0.0.1", port))
            sock.sendall(script[0][0])
            selector.register(sock, selectors.EVENT_READ, (script[::-1], bytearray()))

    for _ in range(connections):
        begin()
    while selector.get_map():
        ready = selector.select(120)
        assert ready, "no expected reply came"
        for key, _ in ready:
            sock, (steps, heard) = key.fileobj, key.data
            heard += (data := sock.recv(65536))
            assert data, f"the server hung up after {heard}"
            if heard.endswith(steps[-1][1]):
                heard.clear()
                steps.pop()
                if steps:
                    sock.sendall(steps[-1][0])
                    continue
                selector.unregister(sock)
                # By a reset, or a million connections would use up the ports.
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                sock.close()
                begin()
    selector.close()


def memory_mb(pid: int, *fields: str) -> float:
    """The sum of these lines of /proc/PID/status and smaps_rollup."""
    text = "".join(Path(f"/proc/{pid}/{name}").read_text() for name in ("status", "smaps_rollup"))
    return sum(int(re.search(rf"\n{field}:\s+(\d+)", text)[1]) for field in fields) * 1024 / 1e6
