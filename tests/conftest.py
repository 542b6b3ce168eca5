import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from hypothesis import settings

from support.gateway import Gateway
from support.mailbox import Operator, fill
from support.postgresql import PostgreSQL
from support.sink import Sink

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def sink() -> Iterator[Sink]:
    with Sink() as running:
        yield running


@pytest.fixture
def start_gateway(tmp_path, sink) -> Iterator[Callable[..., Gateway]]:
    """Start `postlion serve` in front of the sink. Keywords are keys of the YAML file."""
    started = []

    def start(**settings) -> Gateway:
        folder = tmp_path / f"gateway{len(started)}"
        started.append(Gateway(folder, **{"next_hop": sink.address, **settings}))
        return started[-1].start()

    yield start
    for gateway in started:
        gateway.close()


@pytest.fixture(scope="session")
def postgresql() -> Iterator[PostgreSQL]:
    with PostgreSQL() as running:
        yield running


@pytest.fixture
def operator(tmp_path) -> Operator:
    """An installation that has only the starter."""
    return Operator(tmp_path)


@pytest.fixture(scope="session")
def trained_folder(tmp_path_factory) -> Path:
    folder = tmp_path_factory.mktemp("trained")
    Operator(folder).run("train", fill(folder / "Maildir", range(150)))
    return folder


@pytest.fixture
def trained(tmp_path, trained_folder) -> Operator:
    """An installation trained on `Maildir`, which holds ham and spam of the seeds 0 to 149."""
    return Operator(shutil.copytree(trained_folder, tmp_path / "site"))


@pytest.fixture
def open_folder() -> Iterator[Path]:
    """Unlike tmp_path, other users can reach it."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)
