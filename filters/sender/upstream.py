"""`auth` with `trust`: believe the Authentication-Results of a verifier ahead of us.

That verifier must remove incoming headers that bear its name (RFC 8601 §5).
"""

from collections.abc import Sequence

from postlion.filters.sender.options import AuthOptions
from postlion.filters.sender.results import Result, read_results
from postlion.filters.sender.weighing import weigh
from postlion.filters.verdict import Finding
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message
from postlion.mail.splice import RESULTS_NAME

_MOST_HEADERS = 20


class UpstreamAuth:
    name = "auth"

    def __init__(self, options: AuthOptions) -> None:
        self._options = options

    def check(
        self, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding | None:
        results: list[Result] = []
        for value in message.fields.get(RESULTS_NAME, ())[:_MOST_HEADERS]:
            writer, found = read_results(value)
            if writer in self._options.trust:
                # Each verifier adds a header on top, so a forgery can only lie below the truth.
                settled = {result.method for result in results}
                results += [result for result in found if result.method not in settled]
        return weigh(self._options, message, results) if results else None
