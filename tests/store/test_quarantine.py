from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from postlion.store import quarantine as quarantine_module
from postlion.store.quarantine import NotHeldError, Quarantine
from support.store import envelope, hold


@pytest.fixture
def quarantine(database) -> Quarantine:
    return Quarantine(database)


def test_bytes_and_envelope_come_back_as_they_were(quarantine):
    recipients = ("Wang@Site.test", "\udcff\0@site.test")
    held_id = hold(quarantine, *recipients, raw=bytes(range(256)))
    assert quarantine.get(held_id).envelope == envelope(*recipients)
    assert quarantine.raw(held_id) == bytes(range(256))


def test_each_recipient_sees_and_deletes_only_their_own(quarantine):
    both, own = hold(quarantine, "A@x.test", "b@x.test", age=5), hold(quarantine, "a@x.test")
    assert [held.id for held in quarantine.entries("a@X.test")] == [own, both]
    with pytest.raises(NotHeldError, match=r"for b@x\.test"):
        quarantine.delete(own, ["b@x.test"])
    quarantine.delete(both, ["a@x.test"])
    assert quarantine.get(both).recipients == ["b@x.test"]
    quarantine.delete(both, ["b@x.test"])
    assert (quarantine.count(), quarantine.recipients()) == (1, ["a@x.test"])


def test_of_many_who_claim_at_once_one_wins(quarantine):
    held_id = hold(quarantine, "a@x.test", "b@x.test")

    def attempt(_):
        with suppress(NotHeldError):
            return quarantine.claim(held_id)

    with ThreadPoolExecutor(6) as pool:
        (claim,) = filter(None, pool.map(attempt, range(6)))
    assert len(claim.recipients) == 2
    with pytest.raises(NotHeldError, match="being released already"):
        quarantine.claim(held_id)
    quarantine.settle(claim, [0])
    assert list(quarantine.claim(held_id).recipients) == [1]


def test_a_claim_with_a_stranger_in_it_takes_nobody(quarantine):
    held_id = hold(quarantine, "a@x.test")
    with pytest.raises(NotHeldError, match=r"for z@x\.test"):
        quarantine.claim(held_id, ["a@x.test", "z@x.test"])
    assert quarantine.claim(held_id).recipients


def test_a_claim_that_overlaps_another_says_so_and_takes_nobody(quarantine):
    held_id = hold(quarantine, "a@x.test", "b@x.test")
    quarantine.claim(held_id, ["a@x.test"])
    with pytest.raises(NotHeldError, match="being released already"):
        quarantine.claim(held_id, ["a@x.test", "b@x.test"])
    assert list(quarantine.claim(held_id).recipients) == [1]


def test_the_claim_of_a_dead_release_runs_out(quarantine, monkeypatch):
    held_id = hold(quarantine)
    quarantine.claim(held_id)
    monkeypatch.setattr(quarantine_module, "CLAIM_SECONDS", -1)
    assert quarantine.claim(held_id).recipients


def test_only_mail_that_is_being_released_is_not_held_again(quarantine):
    claim = quarantine.claim(hold(quarantine, "a@x.test", "b@x.test"), ["a@x.test"])
    assert hold(quarantine, "a@x.test") is None
    assert hold(quarantine, "a@x.test", "b@x.test")
    quarantine.settle(claim, [0])
    assert hold(quarantine, "a@x.test")
