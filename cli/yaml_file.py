"""Read a YAML mapping, remembering the line of each key."""

from collections.abc import Sequence
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, SequenceNode

from postlion import PostlionError


class YamlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = self._read()
        try:
            content = YAML(typ="safe", pure=True).load(self.text)
        except MarkedYAMLError as error:
            raise PostlionError(self._explain_syntax(error)) from None
        except (YAMLError, ValueError, TypeError, RecursionError) as error:
            problem = str(error).partition("\n")[0]
            raise PostlionError(f"{path}: not valid YAML: {problem}") from None
        if not isinstance(content, dict | None):
            raise PostlionError(
                f"{path}:1: no settings found; write `key: value` lines, "
                "with a space after each colon, such as `workers: 2`"
            )
        self.content: dict[object, object] = content or {}

    def place(self, keys: Sequence[str | int]) -> str:
        """Return FILE:LINE of the deepest of these nested keys that the file holds."""
        node = YAML(typ="safe", pure=True).compose(self.text)
        place = str(self.path)
        for key in keys:
            if isinstance(node, MappingNode):
                entries = {str(name.value): (name, value) for name, value in node.value}
            elif isinstance(node, SequenceNode):
                entries = {str(index): (item, item) for index, item in enumerate(node.value)}
            else:
                break
            if str(key) not in entries:
                break
            start, node = entries[str(key)]
            place = f"{self.path}:{start.start_mark.line + 1}"
        return place

    def _read(self) -> str:
        try:
            raw = self.path.read_bytes()
            return raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        except OSError as error:
            raise PostlionError(
                f"{self.path}: {error.strerror}; name a readable file with -c or POSTLION_CONFIG"
            ) from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise PostlionError(f"{self.path}:{line}: not UTF-8; save the file as UTF-8") from None

    def _explain_syntax(self, error: MarkedYAMLError) -> str:
        number = (error.problem_mark or error.context_mark).line
        lines = self.text.split("\n")
        line = lines[number] if number < len(lines) else ""
        place = f"{self.path}:{number + 1}"
        if isinstance(error, DuplicateKeyError):
            key = line[error.problem_mark.column :].partition(":")[0]
            return f"{place}: {key} is set twice; remove one"
        if "\t" in line:
            return f"{place}: YAML does not allow a tab here; use spaces"
        return (
            f"{place}: not valid YAML: {error.problem}; check the indentation and brackets "
            "here and just above, and quote a value that holds punctuation"
        )
