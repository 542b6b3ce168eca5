"""The YAML file. Each error names the file, the line, the key and the fix."""

from pathlib import Path

from pydantic import ValidationError

from postlion import PostlionError
from postlion.console.settings import ConsoleSettings

DEFAULT_PATH = Path("/etc/postlion/postlion.yaml")


class Config(ConsoleSettings):
    """Every key has a default, so an empty file is a whole configuration."""


def load_config(path: Path | None) -> Config:
    """Without a path, read DEFAULT_PATH if it exists. Raise PostlionError on any mistake."""
    if path is None:
        try:
            DEFAULT_PATH.lstat()
        except FileNotFoundError:
            return Config.model_validate({})
        except OSError:
            pass  # Perhaps there but closed to us. Reading it reports that.
        path = DEFAULT_PATH

    # Imported here, since a command without a file need not wait for the parser.
    from postlion.cli.config_errors import explain
    from postlion.cli.yaml_file import YamlFile

    file = YamlFile(path)
    try:
        return Config.model_validate(file.content, context={"folder": path.absolute().parent})
    except ValidationError as error:
        raise PostlionError(explain(error, Config, file)) from None
