"""Each test here runs on SQLite and on PostgreSQL."""

import pytest

from postlion.store.database import Database
from postlion.store.settings import StoreSettings


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(request, tmp_path) -> StoreSettings:
    is_shared = request.param == "postgresql"
    url = request.getfixturevalue("postgresql").new_database() if is_shared else None
    return StoreSettings(state_dir=tmp_path / "state", store=url)


@pytest.fixture
def database(settings) -> Database:
    return Database(settings)
