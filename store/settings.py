"""Where state is kept, and the base of every package's settings."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo


class Settings(BaseModel):
    """A mistyped key is an error, and each field's description is its documentation."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def beside_config(path: Path, info: ValidationInfo) -> Path:
    """Relative paths start at the YAML file, so that the working directory never matters."""
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return folder / path.expanduser()


ConfigPath = Annotated[Path, AfterValidator(beside_config)]


class StoreSettings(Settings):
    state_dir: ConfigPath = Field(
        Path("/var/lib/postlion"), description="The folder that holds trained models."
    )
