"""A private PostgreSQL server on loopback."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from support import free_port, require_program

PASSWORD = "s3cr@t-word"
_IN_URL = PASSWORD.replace("@", "%40")


class PostgreSQL:
    def __init__(self) -> None:
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))  # They are not on PATH.
        self._programs = Path(require_program(str(debian[-1]) if debian else "initdb")).parent
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        self._numbers = itertools.count()
        self.port = free_port()

    def __enter__(self) -> "PostgreSQL":
        self.folder = Path(tempfile.mkdtemp(prefix="postlion-postgresql-", dir="/tmp"))
        (self.folder / "password").write_text(PASSWORD)
        if self._user:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, self._user)
        login = ["-U", "postlion", "--auth=scram-sha-256", "--pwfile=password"]
        self.run("initdb", "-D", "data", "--no-sync", "-E", "UTF8", "--no-locale", *login)
        self.start()
        return self

    def __exit__(self, *_) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off"
        self.run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    def stop(self) -> None:
        self.run("pg_ctl", "stop", "-D", "data", "-m", "fast")

    def new_database(self) -> str:
        """Return its URL."""
        name = f"site{next(self._numbers)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def run(self, program: str, *arguments: str) -> str:
        command = [self._programs / program, *arguments]
        result = subprocess.run(
            command, cwd=self.folder, user=self._user, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def _url(self, database: str) -> str:
        return f"postgresql://postlion:{_IN_URL}@127.0.0.1:{self.port}/{database}"
