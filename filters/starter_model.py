"""The bundled model, which serves until the site has trained its own."""

from pathlib import Path

from postlion.store.models import Version, read_version

FOLDER = Path(__file__).parent / "starter"


def starter_version() -> Version:
    return read_version(FOLDER)
