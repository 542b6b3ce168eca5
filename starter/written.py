"""Read the model-written mail in starter/mail: a subject line, a body, and %% between messages."""

from pathlib import Path

FOLDER = Path(__file__).parent / "mail"


def as_message(subject: str, body: str) -> bytes:
    return f"Subject: {subject}\nContent-Type: text/plain; charset=utf-8\n\n{body}\n".encode()


def written_mail(pattern: str) -> list[bytes]:
    texts = (
        text
        for path in sorted(FOLDER.glob(pattern))
        for text in path.read_text("utf-8").split("\n%%")
    )
    return [as_message(*text.strip().split("\n", 1)) for text in texts if "\n" in text.strip()]
