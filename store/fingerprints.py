"""The fingerprints in force, compiled into one file that all workers map and share."""

import io
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from postlion import PostlionError
from postlion.store.files import as_owner_of, replace_durably

FILE = "fingerprints.npy"


class Fingerprints(NamedTuple):
    spam_table: NDArray[np.uint32]
    ham_table: NDArray[np.uint32]
    version: NDArray[np.int64]  # Of the features, as a single value.
    spam: NDArray[Any]
    ham: NDArray[Any]


def read_fingerprints(state_dir: Path) -> Fingerprints | None:
    try:
        record = np.asarray(np.load(state_dir / FILE, mmap_mode="r"))
        return Fingerprints(*(record[name] for name in Fingerprints._fields))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, IndexError, EOFError) as error:
        raise PostlionError(
            f"{state_dir / FILE} cannot be loaded ({error}); `postlion train` makes it again"
        ) from error


def write_fingerprints(state_dir: Path, held: Fingerprints | None) -> None:
    """As the fields of one record, since an .npz file cannot be mapped."""
    with as_owner_of(state_dir):
        if held is None:
            (state_dir / FILE).unlink(missing_ok=True)
            return
        fields = [(name, array.dtype, array.shape) for name, array in held._asdict().items()]
        packed = io.BytesIO()
        np.save(packed, np.array(tuple(held), np.dtype(fields, align=True)))
        replace_durably(state_dir / FILE, packed.getvalue())
