"""A message as its reader sees it once the pictures are counted."""

from dataclasses import replace

from postlion.mail.links import links_in_text
from postlion.mail.message import Message


def with_picture_text(message: Message, text: str) -> Message:
    """A copy. The original keeps its identity, by which training and corrections know it."""
    content = message.content
    pictured = Message(message.raw)
    pictured.subject = message.subject
    pictured.identity = message.identity
    pictured.content = replace(
        content,
        text=f"{content.text}\n{text}".strip(),
        links=[*content.links, *links_in_text(text)],
    )
    return pictured
