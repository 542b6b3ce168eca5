"""The options of the filters that look at what a message carries."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from postlion.store.settings import ConfigPath, Settings


class AttachmentsOptions(Settings):
    """Dangerous files, also inside zip archives. Only a message's worst file counts."""

    filter: Literal["attachments"] = "attachments"
    disguised: float = Field(
        12, strict=True, description="Points for a program that poses as a document."
    )
    program: float = Field(
        8, strict=True, description="For a Windows or Android program, script or disk image."
    )
    form: float = Field(4, strict=True, description="For an HTML file with a form.")
    macros: float = Field(4, strict=True, description="For an Office file with macros.")
    encrypted: float = Field(3, strict=True, description="For an encrypted zip archive.")
    unexamined: float = Field(
        2, strict=True, description="For a zip archive that is damaged or beyond the limits."
    )
    unix: float = Field(
        1, strict=True, description="For a Unix program or script, which no click will run."
    )


class ClamavOptions(Settings):
    """Has clamd scan each message."""

    filter: Literal["clamav"] = "clamav"
    socket: ConfigPath = Field(Path("/run/clamav/clamd.ctl"), description="clamd's LocalSocket.")
    host: str | None = Field(None, description="clamd's host, to use TCP instead of `socket`.")
    port: int = Field(3310, strict=True, ge=1, le=65535, description="clamd's TCPSocket.")
    points: float = Field(200, strict=True, description="For a virus. It outweighs an allow list.")
    heuristic_points: float = Field(
        4, strict=True, description="For `Heuristics.*` and `PUA.*`, which may only tag."
    )
    max_size: int = Field(
        25 * 1024 * 1024,
        strict=True,
        ge=1,
        description="Bytes of a message that are scanned. Keep it within clamd's StreamMaxLength.",
    )


class ImagesOptions(Settings):
    """Reads QR codes and text in pictures, for the filters after it. Needs the `images` extra."""

    filter: Literal["images"] = "images"
    max_text: int = Field(
        200, strict=True, ge=0, description="Mail with more characters of text is left alone."
    )
    max_pictures: int = Field(
        3,
        strict=True,
        ge=1,
        description="How many of a message's pictures are read, largest first.",
    )
    max_pixels: int = Field(
        16_000_000, strict=True, ge=1, description="A picture with more is not decoded."
    )
    seconds: float = Field(
        2, strict=True, gt=0, description="Reading stops after this long, and keeps what it has."
    )
