"""Model versions on disk: a folder of arrays with a JSON manifest, and never a pickle.

A version is written under a hidden name and appears by one rename. Another rename then makes
`models/active` name it, so a reader sees the old model or the new one, whole.
"""

import json
import os
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from postlion import PostlionError
from postlion.store.files import as_owner_of, replace_durably, sync_folder, written_durably

FORMAT = 1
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
    """Arrays are mapped, not read, so that all workers share one copy."""
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        if manifest["format"] != FORMAT:
            raise ValueError(f"its format is {manifest['format']}, and this release reads {FORMAT}")
        models = {
            name: StoredModel(entry["values"], {a: _map(folder, name, a) for a in entry["arrays"]})
            for name, entry in manifest["models"].items()
        }
        return Version(folder.name, manifest["features"], models, manifest["report"])
    except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
        raise PostlionError(
            f"the model in {folder} cannot be loaded ({error}); run `postlion train` again"
        ) from error


def _map(folder: Path, model: str, array: str) -> NDArray[Any]:
    return np.asarray(np.load(folder / f"{model}.{array}.npy", mmap_mode="r"))


def write_version(folder: Path, version: Version) -> None:
    entries = {}
    for name, model in version.models.items():
        entries[name] = {"values": model.values, "arrays": list(model.arrays)}
        for key, array in model.arrays.items():
            with written_durably(folder / f"{name}.{key}.npy") as file:
                np.save(file, array, allow_pickle=False)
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

    def prepare(self) -> None:
        """Fail now, not after the training, if nothing could be published."""
        with as_owner_of(self.state_dir):
            self.folder.mkdir(exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()

    def publish(self, features: int, models: dict[str, StoredModel], report: dict[str, Any]) -> str:
        """Write a new version and make it the active one."""
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(2).hex()}"
        with as_owner_of(self.state_dir):
            with tempfile.TemporaryDirectory(prefix=".new-", dir=self.folder) as workspace:
                draft = Path(workspace, name)
                draft.mkdir()
                write_version(draft, Version(name, features, models, report))
                draft.rename(self.folder / name)
            replace_durably(self.folder / "active", f"{name}\n".encode())
        return name
