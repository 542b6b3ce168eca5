"""A running gateway whose model files are damaged or replaced."""

import os
import signal
from dataclasses import replace

import numpy as np
import pytest

from postlion import PostlionError
from postlion.filters.starter_model import starter_version
from postlion.store.models import ModelStore
from support import sample, wait_for
from support.faults import scribble_on_weights

HAM = sample("en-ham")


def published(state_dir, name="1") -> ModelStore:
    models = ModelStore(state_dir)
    models.publish(replace(starter_version(), name=name))
    return models


def test_garbage_in_an_array_does_not_load(tmp_path):
    models = published(tmp_path)
    scribble_on_weights(models.folder / "1")
    with pytest.raises(PostlionError, match=r"tsvm-nb\.weights\.npy does not match its checksum"):
        models.active()


def test_damage_after_the_check_does_not_reach_the_array(tmp_path, monkeypatch):
    models, load = published(tmp_path), np.load
    weights = starter_version().models["tsvm-nb"].arrays["weights"]

    def load_after_damage(file):
        scribble_on_weights(models.folder / "1")
        return load(file)

    monkeypatch.setattr(np, "load", load_after_damage)
    assert np.array_equal(models.active().models["tsvm-nb"].arrays["weights"], weights)


def test_damage_to_the_model_in_use_changes_no_score(start_gateway, sink, tmp_path):
    models = published(tmp_path / "state")
    gateway = start_gateway(state_dir=models.state_dir)

    def score():
        assert gateway.send(HAM) == 250
        return sink.next_message().header("X-Spam-Score")

    before = score()
    weights = scribble_on_weights(models.folder / "1")
    assert score() == before
    os.truncate(weights, 0)
    assert score() == before
    os.kill(gateway.workers().pop(), signal.SIGKILL)
    assert score() == before


def test_a_replacement_worker_has_the_last_model_that_loaded(start_gateway, tmp_path):
    gateway = start_gateway(state_dir=tmp_path / "state")
    models = published(tmp_path / "state")

    def model_of_a_replacement():
        (worker,) = wait_for(gateway.workers)
        os.kill(worker, signal.SIGKILL)
        wait_for(lambda: gateway.workers() - {worker})
        return gateway.get("/readyz")[1]

    model_of_a_replacement()
    (models.folder / "active").write_text("missing")
    assert model_of_a_replacement() == "ready model=1\n"
