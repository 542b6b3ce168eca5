"""Messages a second through the milter with one worker and with two, in alternating rounds.

With two cores the load generator takes its time from the second worker. So it replays prepared
bytes from one thread, and its share of the CPU is shown. The machine must be otherwise idle: the
table shows how many cores the workers really got.
"""

import statistics
import time
from pathlib import Path

from corpora import row
from load import Script, cpu_seconds, milter_script, play
from rig import arguments, gateway_with, mail_in, trained_state

from support import free_port
from support.gateway import Gateway

ROUNDS = 5
SETS = {"small mail": ["spamassassin/test"], "modern HTML mail": ["modern/train", "modern/test"]}


def one_round(gateway: Gateway, scripts: list[Script]) -> tuple[float, float, float]:
    """Messages a second, and the cores that the workers and the generator kept busy."""
    pids = [gateway.process.pid]
    theirs, ours, start = cpu_seconds(pids), time.process_time(), time.perf_counter()
    play([(gateway.milter_port, script) for script in scripts * 2], 16)
    wall, ours = time.perf_counter() - start, time.process_time() - ours
    return 2 * len(scripts) / wall, (cpu_seconds(pids) - theirs) / wall, ours / wall


def main(corpora: Path, state: Path | None) -> None:
    row("Mail", "Workers", "Messages a second", "Workers' cores", "Generator's cores", "Gain")
    with (
        trained_state(corpora, state) as state,
        gateway_with(state, free_port(), workers=1) as one,
        gateway_with(state, free_port(), workers=2) as two,
    ):
        for name, parts in SETS.items():
            scripts = list(map(milter_script, mail_in(*(corpora / part for part in parts))))
            rounds = [(one_round(one, scripts), one_round(two, scripts)) for _ in range(ROUNDS)]
            medians = [
                list(map(statistics.median, zip(*results, strict=True)))
                for results in zip(*rounds, strict=True)
            ]
            for workers, (rate, *cores) in enumerate(medians, 1):
                gain = rate / medians[0][0]
                row(name, workers, f"{rate:.0f}", *(f"{x:.2f}" for x in (*cores, gain)))


if __name__ == "__main__":
    main(**vars(arguments(__doc__).parse_args()))
