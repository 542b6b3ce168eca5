"""Debian's dnsmasq on loopback, behind a relay that can lose or hold back chosen queries.

It has no upstream server: it answers for `.test`, and refuses every other name.
"""

import socket
import socketserver
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

from support import PATIENCE, free_port, is_listening, require_program, wait_for


class NameServer(socketserver.ThreadingUDPServer):
    daemon_threads = True

    def __init__(self, folder: Path, txt: dict[str, str], a: dict[str, str], extra=()) -> None:
        program = require_program("dnsmasq")
        super().__init__(("127.0.0.1", 0), _Relay)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.asked: list[str] = []
        self.lost: set[str] = set()  # Names that get no answer.
        self.lost_once: set[str] = set()
        self.slow: set[str] = set()
        self.gathering: set[str] = set()  # Names answered only once all of them have been asked.
        self.changed = threading.Condition()
        self.port = free_port()
        lines = ["no-resolv", "no-hosts", "bind-interfaces", "listen-address=127.0.0.1"]
        lines += [f"port={self.port}", "local=/test/", "local-ttl=300", "pid-file=", *extra]
        lines += [f'txt-record={name},"{text}"' for name, text in txt.items()]
        lines += [f"host-record={name},{address}" for name, address in a.items()]
        (config := folder / "dnsmasq.conf").write_text("\n".join(lines) + "\n")
        self._command = [program, "--no-daemon", "--log-facility=-", f"--conf-file={config}"]
        self._log = folder / "dnsmasq.log"

    def __enter__(self) -> "NameServer":
        with self._log.open("w") as log:
            self._process = subprocess.Popen(self._command, stderr=log)
        wait_for(lambda: is_listening(self.port), self._log.read_text)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_) -> None:
        self.shutdown()
        self.server_close()
        self._process.kill()
        self._process.wait()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        query, listener = self.request
        server, labels, at = self.server, [], 12
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode().lower())
            at += 1 + length
        name = ".".join(labels)
        with server.changed:
            is_dropped = name in server.lost_once and name not in server.asked
            server.asked.append(name)
            server.changed.notify_all()
            if name in server.gathering:
                server.changed.wait_for(lambda: server.gathering <= set(server.asked), PATIENCE)
        if name in server.slow:
            time.sleep(0.6)  # Longer than c-ares waits for its first two tries.
        if name not in server.lost and not is_dropped:
            # The test may be over by now.
            with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as dnsmasq:
                dnsmasq.settimeout(PATIENCE)
                dnsmasq.sendto(query, ("127.0.0.1", server.port))
                listener.sendto(dnsmasq.recv(65535), self.client_address)
