"""Print text that comes from mail, or from file names, without letting it drive the terminal."""

import json
from pathlib import Path

from postlion import PostlionError
from postlion.store.text import storable

printable = storable


def json_line(value: object, indent: int | None = None) -> str:
    """Chinese stays readable. Characters that do not print are escaped, as JSON allows."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text)


def write_page(path: Path, page: str) -> None:
    try:
        path.write_text(page, "utf-8", errors="replace")
    except OSError as error:
        raise PostlionError(f"cannot write {path}: {error.strerror}") from error
