"""Text from mail, made fit for a database, a log or a terminal."""


def storable(text: str) -> str:
    """Escape what does not print: PostgreSQL refuses NUL, and both databases lone surrogates."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
