"""The gateway's log: one line for each event, on standard error."""

import logging
import os
import time

# The journal stamps each line itself.
_STAMPED = "JOURNAL_STREAM" not in os.environ


def write_line(text: str) -> None:
    """Log without the logging module, which costs more than the rest of a milter exchange."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    stamp = time.strftime("%Y-%m-%d %H:%M:%S ") if _STAMPED else ""
    try:
        os.write(2, f"{stamp}{text}\n".encode())
    except OSError:
        return  # A full log disk must not stop the mail.


class _LineHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        # Later lines are indented, so that none can pass for an event of its own.
        for line in (level + self.format(record)).replace("\n", "\n  ").split("\n"):
            write_line(line)


def start_logging() -> None:
    logging.basicConfig(
        level=logging.WARNING, format="%(message)s", handlers=[_LineHandler()], force=True
    )
    logging.getLogger("postlion").setLevel(logging.INFO)
    logging.getLogger("mail.log").setLevel(logging.ERROR)  # aiosmtpd's log quotes its clients.
