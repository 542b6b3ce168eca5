"""Change values in the operator's YAML file, keeping its comments and its layout."""

import io
from collections.abc import Mapping
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.util import load_yaml_guess_indent

from postlion import PostlionError
from postlion.cli.yaml_file import YamlFile
from postlion.store.files import replace_durably


def set_values(path: Path, section: str, values: Mapping[str, object]) -> None:
    try:
        original = YamlFile(path).text
        edited = _edited(original.replace("\r\n", "\n"), section, values)
        if "\r\n" in original:
            edited = edited.replace("\n", "\r\n")
        replace_durably(path.resolve(), edited.encode(), like=path.stat())
    except OSError as error:
        raise PostlionError(f"cannot write {path}: {error.strerror}") from error


def _edited(text: str, section: str, values: Mapping[str, object]) -> str:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    content, written = yaml.load(text), io.StringIO()
    if content is None:  # Nothing but comments, which the parser would drop.
        content = {}
        written.write(text.rstrip() + "\n" if text.strip() else "")
    _, indent, dash_offset = load_yaml_guess_indent(text)
    yaml.indent(sequence=indent, offset=dash_offset)
    present = content[section] = content.get(section) or {}
    present.update({k: v for k, v in values.items() if k not in present or present[k] != v})
    yaml.dump(content, written)
    return written.getvalue()
