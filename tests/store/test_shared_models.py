import numpy as np
import pytest

from postlion.store.models import KEPT_VERSIONS, ModelStore, StoredModel, Version
from postlion.store.settings import StoreSettings
from postlion.store.shared_models import current_models


@pytest.fixture
def machine(postgresql, tmp_path):
    url = postgresql.new_database()
    return lambda name: current_models(StoreSettings(state_dir=tmp_path / name, store=url))


def publish(store: ModelStore, number: int) -> None:
    store.publish(Version(f"{number:02}", 1, {"m": StoredModel({}, {"w": np.full(3, number)})}, {}))


def test_publishing_and_going_back_reach_the_other_machine(machine):
    for number in range(KEPT_VERSIONS + 2):
        publish(machine("one"), number)
    assert machine("two").active().models["m"].arrays["w"].tolist() == [KEPT_VERSIONS + 1] * 3
    assert machine("two").names() == machine("one").names()
    assert len(machine("two").names()) == KEPT_VERSIONS
    machine("two").activate("03")
    assert machine("one").active_name() == "03"
    machine("two").activate(None)
    assert machine("one").active() is None


def test_a_site_that_moves_from_sqlite_keeps_its_model(machine, tmp_path):
    publish(ModelStore(tmp_path / "old"), 1)
    assert machine("new").active() is None
    machine("old")
    assert machine("new").active_name() == "01"
