"""Settings meant for the internet, which harm mail on the hops to and from postlion."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from postlion.cli.diagnosis.postconf import Service
from postlion.cli.diagnosis.report import Level, Note


class Trap(NamedTuple):
    parameter: str
    harmless: Sequence[str]  # The first is the one to recommend.
    level: Level
    harm: str


_BREAKS_DKIM = "alters mail and so breaks DKIM signatures"
_NO_HANDSHAKE = "cannot talk to postlion"

TO_POSTLION = [
    Trap("smtp_tls_wrappermode", ["no"], Level.PROBLEM, _NO_HANDSHAKE),
    Trap(
        "smtp_send_xforward_command",
        ["yes"],
        Level.PROBLEM,
        "hides the client and the queue ID from postlion",
    ),
    Trap("smtp_fallback_relay", [""], Level.PROBLEM, "lets mail leave while postlion is down"),
    Trap("smtp_line_length_limit", ["0"], Level.WARNING, _BREAKS_DKIM),
    Trap("disable_mime_output_conversion", ["yes"], Level.WARNING, _BREAKS_DKIM),
    Trap("smtp_generic_maps", [""], Level.WARNING, "rewrites the addresses of incoming mail"),
    *(
        Trap(f"smtp_{part}_checks", [""], Level.WARNING, _BREAKS_DKIM)
        for part in ("header", "mime_header", "nested_header", "body")
    ),
]
TO_POSTLION_WITHOUT_TLS = Trap(
    "smtp_tls_security_level",
    ["none", "", "may", "dane"],
    Level.PROBLEM,
    "demands TLS, which postlion is not set to offer, so all mail is held up",
)
TO_POSTLION_WITH_TLS = Trap(
    "smtp_tls_security_level",
    ["encrypt", "may", "dane", "fingerprint", "verify", "secure"],
    Level.PROBLEM,
    "turns off the TLS that tls.required demands, so all mail is held up",
)

FROM_POSTLION = [
    Trap("smtpd_tls_wrappermode", ["no"], Level.PROBLEM, _NO_HANDSHAKE),
    Trap("smtpd_upstream_proxy_protocol", [""], Level.PROBLEM, _NO_HANDSHAKE),
    *(
        Trap(
            f"smtpd_{step}_restrictions",
            ["", "permit", "permit_mynetworks,reject"],
            Level.WARNING,
            "judges postlion as if it were the sender, and may refuse good mail on its way back",
        )
        for step in ("client", "helo", "sender", "data", "end_of_data")
    ),
]
FROM_POSTLION_WITHOUT_TLS = Trap(
    "smtpd_tls_security_level",
    ["none", "", "may"],
    Level.PROBLEM,
    "demands TLS, which postlion is not set to use, so all mail is refused",
)

MILTER = [
    Trap("milter_protocol", ["6"], Level.PROBLEM, "is older than the protocol postlion speaks"),
    Trap(
        "milter_default_action",
        ["tempfail", "shutdown", "accept", "quarantine"],
        Level.PROBLEM,
        "refuses all mail for good while postlion is down",
    ),
]

SMUGGLING = Trap(
    "smtpd_forbid_bare_newline",
    ["normalize", "yes", "reject", "note"],
    Level.WARNING,
    "allows SMTP smuggling",
)


def sprung(service: Service, traps: Sequence[Trap]) -> Iterator[Note]:
    for trap in traps:
        if ",".join(service.items(trap.parameter)).lower() not in trap.harmless:
            text = f"{service} has {trap.parameter}={service[trap.parameter]}, which {trap.harm}"
            yield Note(trap.level, text, override(service, trap.parameter, trap.harmless[0]))


def override(service: Service, parameter: str, value: object) -> str:
    """The command that sets it for this service alone."""
    return f"postconf -P '{service}/{parameter}={value}'"
