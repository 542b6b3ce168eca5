"""A private HAProxy, set up from deploy/haproxy.cfg, in front of two gateways."""

import re
import subprocess
from pathlib import Path

from support import REPO, free_port, is_listening, require_program, wait_for
from support.gateway import Gateway

ADDRESS = "127.0.0.30"  # As the gateways see it.


class Haproxy:
    def __init__(self, folder: Path, one: Gateway, two: Gateway) -> None:
        self._program = require_program("haproxy")
        self._config = folder / "haproxy.cfg"
        self.port, self.milter_port = free_port(), free_port()
        text = (REPO / "deploy/haproxy.cfg").read_text()
        text = text.replace("127.0.0.1:10025", f"127.0.0.1:{self.port}")
        text = text.replace("127.0.0.1:10027", f"127.0.0.1:{self.milter_port}")
        for host, gateway in {"192.0.2.11": one, "192.0.2.12": two}.items():
            for usual, port in {10025: gateway.port, 10027: gateway.milter_port}.items():
                ours = rf"127.0.0.1:{port} source {ADDRESS}\1port {gateway.metrics_port}"
                text = re.sub(rf"{host}:{usual}(.*)port 10029", ours, text)
        assert "192.0.2" not in text
        self._config.write_text(text)

    def __enter__(self) -> "Haproxy":
        command = [self._program, "-db", "-n", "200", "-f", self._config]
        self._process = subprocess.Popen(command)
        wait_for(lambda: is_listening(self.milter_port))
        return self

    def __exit__(self, *_) -> None:
        self._process.kill()
        self._process.wait()
