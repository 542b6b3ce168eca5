"""Debian's bogofilter and Rspamd, trained on a Maildir, with their network checks off.

Needs root, and the packages bogofilter, rspamd, redis-server and iproute2.
"""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from corpora import Mail
from load import cpu_seconds

RSPAMD_MILTER, RSPAMD_CONTROLLER = 11332, 11334
NETWORK_MODULES = [
    "rbl",
    "spf",
    "dkim",
    "dmarc",
    "arc",
    "asn",
    "fuzzy_check",
    "greylist",
    "hfilter",
    "dkim_signing",
]
IDLE_MODULES = ["history_redis", "neural", "ratelimit", "replies", "reputation", "bayes_expiry"]


def isolate() -> None:
    """The peers look names up and fetch maps, so they run where there is only loopback."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        os.execvp("unshare", ["unshare", "--net", sys.executable, *sys.argv])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


@contextlib.contextmanager
def daemon(command: list[str], port: int) -> Iterator[int]:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        for _ in range(600):
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.2)
        else:
            sys.exit(f"{command[0]} did not start")
        yield process.pid
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def bogofilter(training: Mail):
    """Yields a function from messages to their scores, and the default threshold."""
    with tempfile.TemporaryDirectory() as home:

        def run(flag: str, mail: list[bytes]) -> list[str]:
            paths = [Path(home, f"{number}.eml") for number in range(len(mail))]
            for path, raw in zip(paths, mail, strict=True):
                path.write_bytes(raw)
            command = ["bogofilter", "-C", "-d", home, flag, "-b"]
            names = "".join(f"{path}\n" for path in paths)
            return subprocess.run(
                command, input=names, text=True, capture_output=True
            ).stdout.splitlines()

        for label, flag in enumerate(["-n", "-s"]):
            run(flag, [raw for raw, is_spam in training if is_spam == label])
        yield lambda mail: [float(line.rsplit(" ", 1)[1]) for line in run("-TT", mail)], 0.99


@contextlib.contextmanager
def rspamd(training: Mail):
    """As `bogofilter`."""
    with running_rspamd(training), ThreadPoolExecutor(3) as pool:
        yield lambda mail: list(pool.map(lambda raw: post("/checkv2", raw)["score"], mail)), 6


def post(endpoint: str, raw: bytes) -> dict:
    connection = http.client.HTTPConnection("127.0.0.1", RSPAMD_CONTROLLER, timeout=120)
    connection.request("POST", endpoint, raw, {"IP": "192.0.2.1", "Hostname": "mx.example.org"})
    return json.loads(connection.getresponse().read() or "{}")


@contextlib.contextmanager
def running_rspamd(training: Mail) -> Iterator[list[int]]:
    with tempfile.TemporaryDirectory() as home, _rspamd_in(Path(home), training) as pids:
        yield pids


@contextlib.contextmanager
def _rspamd_in(home: Path, training: Mail) -> Iterator[list[int]]:
    """Stock rules and Bayes; modules that need the network, or only keep records, are off."""
    settings = {
        f"{module}.conf": "enabled = false;" for module in NETWORK_MODULES + IDLE_MODULES
    } | {
        "phishing.conf": "phishtank_enabled = false; openphish_enabled = false;",
        "redis.conf": 'servers = "127.0.0.1:6379";',
        "logging.inc": f'level = "error"; filename = "{home}/rspamd.log";',
        "options.inc": 'filters = "chartable,regexp"; dns { nameserver = ["127.0.0.1"]; }',
        "worker-normal.inc": "enabled = false;",
        "worker-proxy.inc": 'count = 2; upstream "local" { self_scan = yes; }',
    }
    (home / "override.d").mkdir()
    (home / "local.d").mkdir()
    for name, text in settings.items():
        (home / ("override.d" if name == "options.inc" else "local.d") / name).write_text(
            text + "\n"
        )
    folders = [f"--var={name}={home}" for name in ("LOCAL_CONFDIR", "DBDIR", "RUNDIR", "LOGDIR")]
    with (
        daemon(
            ["redis-server", "--bind", "127.0.0.1", "--save", "", "--dir", str(home)], 6379
        ) as redis,
        daemon(["rspamd", "--no-fork", "--insecure", *folders], RSPAMD_CONTROLLER) as rspamd,
    ):
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda m: post("/learnspam" if m[1] else "/learnham", m[0]), training))
        while cpu_share([rspamd]) > 0.1:  # Hyperscan compiles its rules in the background
            pass
        yield [rspamd, redis]


def cpu_share(pids: list[int]) -> float:
    before = cpu_seconds(pids)
    time.sleep(2)
    return (cpu_seconds(pids) - before) / 2
