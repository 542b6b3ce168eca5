import numpy as np
import pytest

from postlion.train.stacking import fit_correction

COUNT = 4_000
IS_SPAM = np.arange(COUNT) % 2 == 1
WEIGHTS = np.ones(COUNT)


def true_log_odds(seed):
    """A unit Gaussian at -0.5 for ham and 0.5 for spam is its own log-odds, in nats."""
    return np.random.default_rng(seed).normal(IS_SPAM - 0.5) / np.log(2)


def test_independent_evidence_is_added_in_bits_whatever_its_unit():
    scores, evidence = true_log_odds(0), true_log_odds(1)
    correction = fit_correction(scores, 10 * evidence + 7, IS_SPAM, WEIGHTS)
    assert correction.points(1.0, 10 * 2.0 + 7) == pytest.approx(2.0, abs=0.3)
    assert correction.points(1.0, 7) == pytest.approx(0, abs=0.2)


def test_shared_evidence_is_not_counted_twice():
    scores, evidence = true_log_odds(0), true_log_odds(1)
    correction = fit_correction(scores, scores + evidence, IS_SPAM, WEIGHTS)
    assert correction.points(3.0, 3.0) == pytest.approx(0, abs=0.4)


@pytest.mark.parametrize(
    "margins",
    [true_log_odds(0), np.random.default_rng(2).normal(size=COUNT), np.ones(COUNT)],
    ids=["a copy", "noise", "a constant"],
)
def test_a_network_that_adds_nothing_gets_no_weight(margins):
    # The scores are off centre, and putting that right is no merit of the network's.
    assert fit_correction(true_log_odds(0) + 1, margins, IS_SPAM, WEIGHTS) is None


def test_a_handful_of_messages_proves_nothing():
    assert fit_correction(np.zeros(8), IS_SPAM[:8] * 1.0, IS_SPAM[:8], WEIGHTS[:8]) is None
