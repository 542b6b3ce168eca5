"""Quoted strings and comments in structured headers (RFC 5322 §3.2)."""

import re

# An unclosed string runs to the end. Failing instead would rescan the text from each later quote.
QUOTED = r'"(?:[^"\\]|\\.)*+"?'

_TOKEN = re.compile(r'\\.?|["()]|[^"()\\]++', re.S)


def without_comments(value: str) -> str:
    if "(" not in value:
        return value
    kept = []
    depth, is_quoted = 0, False
    for token in _TOKEN.findall(value):
        if token == "(" and not is_quoted:
            depth += 1
        elif depth:
            depth -= token == ")"
            kept.append("" if depth else " ")
        else:
            is_quoted ^= token == '"'
            kept.append(token)
    return "".join(kept)
