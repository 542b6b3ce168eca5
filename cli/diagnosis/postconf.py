"""Read Postfix's services and their settings through postconf(1), which expands them for us."""

import os
import re
import shutil
import socket
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from postlion import PostlionError
from postlion.gateway.settings import TcpAddress

Address = TcpAddress | Path

_PATIENCE = 30
_ANYWHERE = {"", "0.0.0.0", "::"}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
# A milter with options of its own is written { inet:host:port, name=value, ... }.
_LIST_ITEM = re.compile(r"\{[^}]*\}|[^\s,{}]+")


@dataclass
class Service:
    """An entry of master.cf."""

    name: str
    kind: str
    processes: int  # 0: no limit.
    command: str
    inherited: dict[str, str]
    overrides: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.name}/{self.kind}"

    def __getitem__(self, parameter: str) -> str:
        """Empty also for a parameter that this release of Postfix lacks."""
        return self.overrides.get(parameter, self.inherited.get(parameter, ""))

    def items(self, parameter: str) -> list[str]:
        return [item.strip("{} ") for item in _LIST_ITEM.findall(self[parameter])]

    def number(self, parameter: str) -> int:
        """A time is given in seconds."""
        if not (match := re.fullmatch(r"(\d+)([smhdw]?)", self[parameter])):
            raise PostlionError(f"{self} has {parameter}={self[parameter]}, which is no number")
        return int(match[1]) * _SECONDS[match[2] or "s"]

    def skips(self, step: str) -> bool:
        return step in self.items("receive_override_options")

    def address(self, text: str) -> Address | None:
        """Where a filter's or a milter's address leads."""
        if text.startswith("unix:"):
            return Path(self["queue_directory"], text.removeprefix("unix:"))
        return tcp_address(text)

    @property
    def filter_address(self) -> Address | None:
        """Where its mail goes first, whether before the queue or after it."""
        return self.address(self["smtpd_proxy_filter"] if self.proxies else self.after_queue[1])

    @property
    def proxies(self) -> bool:
        return self.command == "smtpd" and bool(self["smtpd_proxy_filter"])

    @property
    def after_queue(self) -> tuple[str, str]:
        """The transport and the destination of its content filter."""
        transport, _, destination = self["content_filter"].partition(":")
        return transport, destination


@dataclass
class Postconf:
    services: dict[str, Service]  # By NAME/KIND.
    duplicates: list[str]
    complaints: list[str]

    def receivers(self) -> list[Service]:
        return [s for s in self.services.values() if s.command in ("smtpd", "pickup")]

    def listening_on(self, address: Address | None) -> Service | None:
        """The smtpd that gets the mail sent there, even if postscreen answers first."""
        for service in self.services.values():
            if service.kind == "inet" and reaches(address, service.address(service.name)):
                if service.command == "postscreen":
                    return self.services.get(f"{service['smtpd_service_name']}/pass")
                return service
        return None


def tcp_address(text: str) -> TcpAddress | None:
    """In any of Postfix's forms, which may leave out the host or name the port."""
    host, _, port = text.removeprefix("inet:").rpartition(":")
    try:
        number = int(port) if port.isdecimal() else socket.getservbyname(port)
    except (OSError, UnicodeError):
        return None
    return TcpAddress(host.strip("[]").lower().removeprefix("ipv6:"), number)


def reaches(target: Address | None, listener: Address | None) -> bool:
    if isinstance(target, TcpAddress) and isinstance(listener, TcpAddress):
        return target.port == listener.port and (
            bool({target.host, listener.host} & _ANYWHERE) or _plain(target) == _plain(listener)
        )
    return target is not None and target == listener


def _plain(address: TcpAddress) -> str:
    return "127.0.0.1" if address.host == "localhost" else address.host


def find_postconf() -> str | None:
    return shutil.which("postconf", path=f"{os.environ.get('PATH', '')}:/usr/sbin")


def read_postconf(program: str, folder: Path | None) -> Postconf:
    complaints: dict[str, None] = {}

    def ask(option: str) -> list[str]:
        command = [program, *(["-c", str(folder)] if folder else []), option]
        try:
            result = subprocess.run(
                command, capture_output=True, errors="replace", timeout=_PATIENCE
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise PostlionError(f"cannot run {program}: {error}") from error
        if result.returncode:
            raise PostlionError(result.stderr.strip().rpartition("\n")[2])
        lines = result.stderr.splitlines()
        complaints.update(dict.fromkeys(line.split("warning: ", 1)[-1] for line in lines))
        return result.stdout.splitlines()

    inherited = dict(map(_setting, ask("-x")))
    found = Postconf({}, [], [])
    for line in ask("-M"):
        name, kind, _, _, _, _, processes, command = line.split()[:8]
        limit = processes if processes.isdecimal() else inherited["default_process_limit"]
        service = Service(name, kind, int(limit), command, inherited)
        if str(service) in found.services:
            found.duplicates.append(str(service))
        found.services[str(service)] = service
    for key, value in map(_setting, ask("-Px")):
        owner, _, parameter = key.rpartition("/")
        found.services[owner].overrides[parameter] = value
    found.complaints = list(complaints)
    return found


def _setting(line: str) -> tuple[str, str]:
    name, _, value = line.partition("=")
    return name.strip(), value.strip()
