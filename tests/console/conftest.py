from collections.abc import Iterator

import pytest

from support.desk import Desk


@pytest.fixture
def desk(operator, sink) -> Iterator[Desk]:
    """Logged in, on SQLite."""
    with Desk(operator, sink) as console:
        yield console.log_in()


@pytest.fixture(params=["sqlite", "postgresql"])
def desk_on_each_store(request, operator, sink) -> Iterator[Desk]:
    if request.param == "postgresql":
        operator.configure(store=request.getfixturevalue("postgresql").new_database())
    with Desk(operator, sink) as console:
        yield console.log_in()
