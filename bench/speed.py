"""CPU time a message beside Rspamd, over the milter with default settings; and the SMTP proxy.

    python bench/speed.py CORPORA

Both filters are trained on spamassassin/train and warmed on other mail. Each then sees each
measured message once, so that no cache can flatter it.
"""

import sys
from pathlib import Path

from corpora import POSTLION, read, row, site
from load import measure, milter_session, milter_steps, smtp_session
from peers import RSPAMD_MILTER, daemon, isolate, running_rspamd

SMTP, NEXT_HOP, MILTER = 10025, 10026, 10027
SETS = {
    "small mail": ["spamassassin/test"],
    "modern HTML mail": ["modern/train", "modern/test"],
    "recent list mail": ["list-ham/test"],
    "Chinese mail": ["zh-mail/train"],
}


def main(corpora: Path) -> None:
    isolate()
    training = read(corpora / "spamassassin/train")
    sets = {
        name: [raw for part in parts for raw, _ in read(corpora / part)]
        for name, parts in SETS.items()
    }
    sink = ["smtp-sink", "-u", "nobody", f"127.0.0.1:{NEXT_HOP}", "100"]
    with (
        site(training, "") as config,
        running_rspamd(training) as rspamd,
        daemon([POSTLION, "serve", "-c", config], MILTER) as postlion,
        daemon(sink, NEXT_HOP),
    ):
        milters = [(MILTER, [postlion]), (RSPAMD_MILTER, rspamd)]
        for milter in milters:
            measure(milter_session, *milter, [milter_steps(raw) for raw, _ in training[:300]])
        row(
            "Mail",
            "postlion, CPU ms",
            "Rspamd, CPU ms",
            "Ratio",
            "postlion, p99 ms",
            "Rspamd, p99 ms",
        )
        for name, mail in sets.items():
            steps = [milter_steps(raw) for raw in mail]
            ours, theirs = (measure(milter_session, *milter, steps) for milter in milters)
            cpu = (
                f"{ours['cpu_ms']:.2f}",
                f"{theirs['cpu_ms']:.2f}",
                f"1/{theirs['cpu_ms'] / ours['cpu_ms']:.1f}",
            )
            row(name, *cpu, f"{ours['p99_ms']:.0f}", f"{theirs['p99_ms']:.0f}")
        row("Mail", "SMTP proxy, CPU ms", "Messages a second", "p99 ms")
        for name, mail in sets.items():
            with_crlf = [raw.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for raw in mail]
            smtp = measure(smtp_session, SMTP, [postlion], with_crlf)
            row(name, f"{smtp['cpu_ms']:.2f}", f"{smtp['per_second']:.0f}", f"{smtp['p99_ms']:.0f}")


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
