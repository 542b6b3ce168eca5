"""One round of the faults of bench/faults.py."""

import os

import pytest

from support import faults, require_program


@pytest.mark.parametrize("mode", faults.MODES)
def test_no_fault_loses_bounces_or_alters_mail(mode):
    require_program("postfix", root=True)
    try:
        _, account = faults.run(mode, messages=50, senders=2, gap=1)
    except faults.NoSmallDiskError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs to mount a tmpfs: {error}")
    assert (account.lost, account.bounced, account.altered, account.misjudged) == (0, 0, 0, 0)
    assert account.held
    if mode != "milter":
        assert account.duplicates  # Each lost answer to the final dot makes one.
