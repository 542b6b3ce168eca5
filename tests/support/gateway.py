"""The installed `postlion serve`, as a process of its own."""

import json
import os
import signal
import smtplib
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

from support import PATIENCE, free_port, wait_for
from support.mailbox import Operator

POSTLION = Path(sys.executable).with_name("postlion")


class Gateway:
    def __init__(self, folder: Path, **settings) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.config_path = folder / "postlion.yaml"
        self.port, self.milter_port, self.metrics_port = free_port(), free_port(), free_port()
        self.process: subprocess.Popen | None = None
        self.settings = {
            "state_dir": "state",
            "listen": {
                "smtp": f"127.0.0.1:{self.port}",
                "milter": f"127.0.0.1:{self.milter_port}",
                "metrics": f"127.0.0.1:{self.metrics_port}",
            },
            "next_hop": "maildir:Maildir",
            "workers": 1,
        }
        self.configure(**settings)

    def __enter__(self) -> "Gateway":
        return self.start()

    def __exit__(self, *_) -> None:
        self.close()

    def configure(self, **settings) -> None:
        self.settings |= settings
        self.config_path.write_text(json.dumps(self.settings, default=str))

    def start(self) -> "Gateway":
        (self.folder / "log").unlink(missing_ok=True)  # A killed gateway's workers may write on.
        with (self.folder / "log").open("w") as log:
            command = [POSTLION, "serve", "-c", self.config_path]
            self.process = subprocess.Popen(command, stderr=log, start_new_session=True)
        wait_for(lambda: "ready:" in self.log() or self.process.poll() is not None, self.log)
        assert self.process.poll() is None, self.log()
        return self

    def reload(self, **settings) -> None:
        """Rewrite the file, send SIGHUP, and wait until that has worked or failed."""
        self.configure(**settings)
        before = self.log().count(" reload")
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: self.log().count(" reload") > before, self.log)

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def close(self) -> None:
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def assert_no_errors(self) -> None:
        """A worker may have been killed, but none may have crashed."""
        log = self.log()
        assert "Traceback" not in log, log[log.index("Traceback") :][:5000]
        assert log.count(" died (") == log.count(" died (signal 9)"), log[-3000:]

    def workers(self) -> set[int]:
        children = set()
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if int(stat.read_text().rpartition(")")[2].split()[1]) == self.process.pid:
                    children.add(int(stat.parent.name))
        return children

    def get(self, path: str) -> tuple[int, str]:
        """Ask the metrics listener."""
        with closing(HTTPConnection("127.0.0.1", self.metrics_port, PATIENCE)) as http:
            http.request("GET", path)
            response = http.getresponse()
            return response.status, response.read().decode()

    def metric(self, series: str) -> float:
        """`series` is written as on the page, with its labels."""
        lines = self.get("/metrics")[1].splitlines()
        return float(dict(line.rsplit(" ", 1) for line in lines)[series])

    def operator(self) -> Operator:
        """Runs commands with this gateway's settings."""
        return Operator(self.folder, config_name="commands.yaml", **self.settings)

    def connect(self) -> smtplib.SMTP:
        return connect(self.port)

    def send(self, message: bytes, xforward: str = "") -> int:
        """Send one message on a new connection, and return the code of the last reply."""
        with self.connect() as smtp:
            if xforward:
                assert smtp.docmd("XFORWARD", xforward)[0] == 250
            return transact(smtp, message)


def connect(port: int, source: str = "127.0.0.1") -> smtplib.SMTP:
    smtp = smtplib.SMTP("127.0.0.1", port, "client.test", PATIENCE, (source, 0))
    smtp.ehlo()
    return smtp


def transact(smtp: smtplib.SMTP, message: bytes, recipient: str = "wang@site.test") -> int:
    """Return the code of the reply that ended the transaction."""
    code = smtp.mail("li@sender.test")[0]
    if code == 250:
        code = smtp.rcpt(recipient)[0]
    return smtp.data(message)[0] if code == 250 else code
