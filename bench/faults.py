"""Push numbered mail through a real Postfix while breaking things, and account for each message.

It needs root and Debian's postfix, and exits with 1 if any mail came to harm.
"""

import argparse
import sys
from dataclasses import astuple, fields
from pathlib import Path

from corpora import row

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support import faults
from support.numbered import Account


def main(messages: int, mode: str | None) -> bool:
    row("Mode", "Faults", *(field.name.capitalize() for field in fields(Account)))
    harmed = 0
    for name in [mode] if mode else faults.MODES:
        struck, account = faults.run(name, messages, senders=8, gap=60)
        row(name, struck, *(f"{count:,}" for count in astuple(account)))
        harmed += account.lost + account.bounced + account.altered + account.misjudged
    return bool(harmed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=20_000, help="in each mode")
    parser.add_argument("--mode", choices=faults.MODES, help="default: each in turn")
    sys.exit(main(**vars(parser.parse_args())))
