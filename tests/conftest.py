from collections.abc import Callable, Iterator

import pytest

from support.gateway import Gateway
from support.sink import Sink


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
