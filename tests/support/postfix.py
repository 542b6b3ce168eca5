"""A private Postfix, set up from the files in deploy/, that delivers only to a sink."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from support import PATIENCE, REPO, free_port, is_listening, require_program, wait_for

SIZE_LIMIT = 200_000

# A site whose own settings would lose or alter mail if the filter's hops inherited them.
MAIN_CF = """
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
maillog_file = {folder}/log
maillog_file_prefixes = {folder}
myhostname = mx.site.test
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mynetworks = 127.0.0.1/32
mydestination =
alias_maps =
alias_database =
relay_domains = site.test
relayhost = [127.0.0.1]:{sink_port}
default_transport = relay
smtp_dns_support_level = disabled
smtpd_peername_lookup = no
in_flow_delay = 0
notify_classes =
message_size_limit = {size_limit}
virtual_alias_maps = inline:{{ {{team@site.test = team@site.test, archive@site.test}} }}
local_header_rewrite_clients = static:all
smtp_tls_security_level = encrypt
smtp_header_checks = regexp:{{ {{/^X-Keep:/ IGNORE}} }}
smtpd_data_restrictions = check_helo_access regexp:{{ {{!/^client.test/ REJECT}} }}
"""
MASTER_CF = """
127.0.0.1:{submission_port} inet n - n - - smtpd
pickup unix n - n 60 1 pickup
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
tlsmgr unix - - n 1000? 1 tlsmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
flush unix n - n 1000? 0 flush
proxymap unix - - n - - proxymap
showq unix n - n - - showq
error unix - - n - - error
retry unix - - n - - error
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
postlog unix-dgram n - n - 1 postlogd
relay unix - - n - - smtp
  -o smtp_tls_security_level=none
  -o smtp_header_checks=
  -o smtp_line_length_limit=0
"""


class Postfix:
    def __init__(self, mode: str, sink_port: int, proxy_port: int, milter_port: int) -> None:
        self._programs = Path(require_program("postfix", root=True)).parent
        self.port, self.submission_port, self.return_port = free_port(), free_port(), free_port()
        # Postfix's own user must be able to reach it, which rules out pytest's tmp_path.
        self.folder = Path(tempfile.mkdtemp(prefix="postlion-postfix-", dir="/tmp"))
        self.folder.chmod(0o755)
        self._etc = self.folder / "etc"
        self._etc.mkdir()
        (self.folder / "queue").mkdir()

        services = (REPO / "deploy/postfix" / f"{mode}.master.cf").read_text()
        ports = {"10025": proxy_port, "10026": self.return_port, "10027": milter_port}
        services = re.sub(r"\b1002[567]\b", lambda port: str(ports[port[0]]), services)
        services = re.sub(r"(?m)^smtp(?= +inet)", f"127.0.0.1:{self.port}", services)
        main = MAIN_CF.format(folder=self.folder, sink_port=sink_port, size_limit=SIZE_LIMIT)
        master = MASTER_CF.format(submission_port=self.submission_port) + services
        for name, text in {"main.cf": main, "master.cf": master}.items():
            (self._etc / name).write_text(text)
        self._backdate()

    def __enter__(self) -> "Postfix":
        self.run("postfix", "start")
        return self

    def __exit__(self, *_) -> None:
        self.run("postfix", "abort")
        wait_for(lambda: not is_listening(self.port))
        shutil.rmtree(self.folder, ignore_errors=True)

    def run(self, program: str, *arguments: str, stdin: bytes = b"") -> str:
        """Run one of Postfix's commands on this instance, and return all that it printed."""
        where = "-C" if program == "sendmail" else "-c"
        command = [self._programs / program, where, self._etc, *arguments]
        result = subprocess.run(command, input=stdin, capture_output=True)
        output = (result.stdout + result.stderr).decode()
        assert result.returncode == 0, output + self.log()
        return output

    def configured(self, *settings: str) -> "Postfix":
        """Change main.cf, before the start."""
        self.run("postconf", *settings)
        self._backdate()
        return self

    def _backdate(self) -> None:
        """Postfix waits for a file that was written just now."""
        for path in self._etc.iterdir():
            os.utime(path, (time.time() - 60,) * 2)

    def queued(self) -> int:
        queues = ("incoming", "active", "deferred", "hold")
        return sum(len(files) for q in queues for *_, files in os.walk(self.folder / "queue" / q))

    def wait_until_empty(self, patience: float = PATIENCE) -> None:
        def is_empty() -> bool:
            # Again and again: qmgr puts off for a minute what is flushed during its delivery.
            self.run("postqueue", "-f")
            time.sleep(0.2)
            return not self.queued()

        wait_for(is_empty, lambda: self.log()[-3000:], patience)

    def log(self) -> str:
        path = self.folder / "log"
        return path.read_text(errors="replace") if path.exists() else ""
