"""Model versions on disk: a folder of arrays with a JSON manifest, and never a pickle.

A version is written under a hidden name and appears by one rename. Another rename then makes
`models/active` name it, so a reader sees the old model or the new one, whole.
"""

import io
import json
import shutil
import tempfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from postlion import PostlionError
from postlion.store.files import as_owner_of, replace_durably, sync_folder, written_durably

FORMAT = 1
KEPT_VERSIONS = 7  # A week of nightly training.
_MANIFEST = "manifest.json"


class StoredModel(NamedTuple):
    """One filter's fitted state."""

    values: dict[str, Any]
    arrays: dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Version:
    name: str
    features: int  # The version of the features that it was fitted on.
    models: dict[str, StoredModel]  # By filter name.
    report: dict[str, Any]


def read_version(folder: Path) -> Version:
    """Arrays are read, not mapped: damage to a mapped file would kill or mislead its readers."""
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        if manifest["format"] != FORMAT:
            raise ValueError(f"its format is {manifest['format']}, and this release reads {FORMAT}")
        models = {
            name: StoredModel(entry["values"], _read_arrays(folder, name, entry["arrays"]))
            for name, entry in manifest["models"].items()
        }
        return Version(folder.name, manifest["features"], models, manifest["report"])
    except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
        raise PostlionError(
            f"the model in {folder} cannot be loaded ({error}); "
            "run `postlion models rollback`, or `postlion train` again"
        ) from error


def _read_arrays(folder: Path, model: str, checksums: dict[str, int]) -> dict[str, NDArray[Any]]:
    arrays = {}
    for key in checksums:
        path = folder / f"{model}.{key}.npy"
        data = path.read_bytes()  # Once, so that what is checked is what is used.
        if zlib.crc32(data) != checksums[key]:
            raise ValueError(f"{path.name} does not match its checksum")
        arrays[key] = np.load(io.BytesIO(data))
        arrays[key].flags.writeable = False  # Forked workers share it while nobody writes.
    return arrays


def write_version(folder: Path, version: Version) -> None:
    entries = {}
    for name, model in version.models.items():
        checksums = {}
        for key, array in model.arrays.items():
            path = folder / f"{name}.{key}.npy"
            with written_durably(path) as file:
                np.save(file, array, allow_pickle=False)
            checksums[key] = zlib.crc32(path.read_bytes())
        entries[name] = {"values": model.values, "arrays": checksums}
    manifest = {"format": FORMAT, "features": version.features, "models": entries}
    with written_durably(folder / _MANIFEST) as file:
        file.write(json.dumps(manifest | {"report": version.report}, indent=1).encode() + b"\n")
    sync_folder(folder)


class ModelStore:
    def __init__(self, state_dir: Path) -> None:
        self.state_dir = state_dir
        self.folder = state_dir / "models"

    def active_name(self) -> str | None:
        try:
            return (self.folder / "active").read_text(errors="replace").strip()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise PostlionError(
                f"cannot read {error.filename}: {error.strerror}; "
                "run as the owner of state_dir, or name another state_dir in the YAML file"
            ) from error

    def active(self) -> Version | None:
        name = self.active_name()
        return None if name is None else read_version(self.folder / name)

    def names(self) -> list[str]:
        """Oldest first."""
        return sorted(manifest.parent.name for manifest in self.folder.glob(f"[0-9]*/{_MANIFEST}"))

    def prepare(self) -> None:
        """Clear up after a killed training, and fail now if nothing could be published."""
        with as_owner_of(self.state_dir):
            self.folder.mkdir(exist_ok=True)
            for leftover in self.folder.glob(".new-*"):
                shutil.rmtree(leftover)
            tempfile.TemporaryFile(dir=self.folder).close()

    def new_name(self) -> str:
        """The time, which is also what orders the versions."""
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}"
        latest = max(self.names(), default="")
        return name if name > latest else f"{latest}+"

    def publish(self, version: Version) -> None:
        """Write the version, make it the active one, and delete the oldest."""
        previous = self.active_name()
        with self.drafting(version.name) as draft:
            write_version(draft, version)
        self.activate(version.name)
        self.delete_oldest(sparing=[previous])

    @contextmanager
    def drafting(self, name: str) -> Iterator[Path]:
        """An empty folder, which becomes the version once the block has filled it."""
        with self._workspace() as workspace:
            draft = workspace / name
            draft.mkdir()
            yield draft
            draft.rename(self.folder / name)

    def delete_oldest(self, sparing: Collection[str | None]) -> None:
        with self._workspace() as workspace:
            for name in self.names()[:-KEPT_VERSIONS]:
                if name not in sparing:
                    (self.folder / name).rename(workspace / name)

    @contextmanager
    def _workspace(self) -> Iterator[Path]:
        with as_owner_of(self.state_dir):
            self.folder.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".new-", dir=self.folder) as workspace:
                yield Path(workspace)

    def activate(self, name: str | None) -> None:
        """None stands for the bundled starter."""
        with as_owner_of(self.state_dir):
            if name is None:
                (self.folder / "active").unlink(missing_ok=True)
            else:
                replace_durably(self.folder / "active", f"{name}\n".encode())
