"""The corrections in force, compiled into one file. Scoring reads this and never the database."""

import io
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from postlion import PostlionError
from postlion.store.files import as_owner_of, replace_durably

FILE = "corrections.npz"
IDENTITY_BYTES = 16


class Overlay(NamedTuple):
    features: NDArray[np.int64]  # The version of the features, as a single value.
    identities: NDArray[np.uint8]  # One row for each corrected message.
    is_spam: NDArray[np.bool_]
    # The rest finds similar mail. Its examples are the newest of the corrected messages.
    is_common: NDArray[np.bool_]  # For each slot. Sharing such a feature says nothing.
    slots: NDArray[np.uint32]  # The examples' other slots, sorted.
    owners: NDArray[np.uint16]  # The example that each of those belongs to.
    sizes: NDArray[np.float32]  # How many each example has.
    points: NDArray[np.float32]  # What a close copy of each example gets.


def stamp(state_dir: Path) -> tuple[int, int] | None:
    """Changes whenever the overlay does."""
    try:
        status = (state_dir / FILE).stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns


def read_overlay(state_dir: Path) -> Overlay | None:
    try:
        with np.load(state_dir / FILE) as arrays:
            return Overlay(*(arrays[name] for name in Overlay._fields))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise PostlionError(
            f"{state_dir / FILE} cannot be loaded ({error}); `postlion train` makes it again"
        ) from error


def write_overlay(state_dir: Path, overlay: Overlay | None) -> None:
    with as_owner_of(state_dir):
        if overlay is None:
            (state_dir / FILE).unlink(missing_ok=True)
            return
        packed = io.BytesIO()
        np.savez(packed, **overlay._asdict())
        replace_durably(state_dir / FILE, packed.getvalue())
