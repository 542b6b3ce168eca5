"""Turn pydantic's complaints into sentences that tell an operator what to change."""

import difflib
import json
from collections.abc import Iterable, Iterator
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from postlion.cli.yaml_file import YamlFile

_FILTER = "use a filter's name, or {{filter: name, ...options}}"
_FIXES = {
    "int_type": "use a whole number, without quotes or a unit",
    "float_type": "use a number, without quotes or a unit",
    "bool_type": "use true or false",
    "dict_type": "put indented `key: value` lines under it",
    "finite_number": "use an ordinary number",
    "string_type": "use text in quotes",
    "path_type": "use a path",
    "list_type": "use a list, such as [a, b], or [] for none",
    "model_type": "put indented `key: value` lines under it",
    "model_attributes_type": _FILTER,
    "union_tag_not_found": _FILTER,
    "literal_error": "use {expected}",
    "greater_than": "use a number above {gt:g}",
    "greater_than_equal": "use {ge} or more",
    "less_than_equal": "use {le} or less",
    "string_too_long": "use at most {max_length} characters",
}


def explain(error: ValidationError, model: type[BaseModel], file: YamlFile) -> str:
    """Return one line for each mistake."""
    return "\n".join(_explain_one(mistake, model, file) for mistake in error.errors())


def _explain_one(mistake: ErrorDetails, model: type[BaseModel], file: YamlFile) -> str:
    keys, section = _follow(mistake["loc"], model)
    name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
    kind, context = mistake["type"], mistake.get("ctx", {})
    if kind in ("extra_forbidden", "invalid_key"):
        text = f"unknown key {name}; {_suggest(str(keys[-1]), section.model_fields)}"
    elif kind == "union_tag_invalid":
        known = [tag.strip("'") for tag in context["expected_tags"].split(", ")]
        text = f"{name}: unknown filter {context['tag']}; {_suggest(context['tag'], known)}"
    elif kind == "value_error":
        text = f"{name}: {context['error']}" if name else str(context["error"])
    else:
        value = json.dumps(mistake["input"], ensure_ascii=False, default=str, skipkeys=True)
        fix = _FIXES[kind].format(**context) if kind in _FIXES else mistake["msg"].lower()
        if str(mistake["input"]).lower() in ("off", "no", "none", "never") and kind != "bool_type":
            fix += "; where a setting can be turned off, that is written null"
        text = f"{name} is {value}; {fix}"
    return f"{file.place(keys)}: {text}"


def _follow(
    location: Iterable[str | int], model: type[BaseModel]
) -> tuple[list[str | int], type[BaseModel]]:
    """Return the keys as the file has them, and the settings class that holds the last."""
    keys: list[str | int] = []
    holder, candidates = model, [model]
    for step in location:
        if len(candidates) > 1 and isinstance(step, str):
            # Pydantic names the chosen member of a union, which is no key in the file.
            candidates = [c for c in candidates if c.model_fields["filter"].default == step]
            continue
        keys.append(step)
        if isinstance(step, str) and candidates:
            holder = candidates[0]
            field = holder.model_fields.get(step)
            candidates = list(_models_in(field.annotation)) if field else []
    return keys, holder


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _suggest(word: str, known: Iterable[str]) -> str:
    choices = sorted(known)
    if close := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"did you mean {close[0]}?"
    return f"remove it, or use one of: {', '.join(choices)}"
