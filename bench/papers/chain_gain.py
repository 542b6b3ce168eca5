"""How much less spam the chain misses than the fast path alone, at the same ham error."""

import argparse
import json
import time
from pathlib import Path

import common
import numpy as np


def missed(scores: np.ndarray, is_spam: np.ndarray, ham_tagged: int) -> int:
    """The spam that passes when the threshold lets this much ham be tagged, and no more."""
    return int((scores[is_spam] <= np.sort(scores[~is_spam])[-ham_tagged - 1]).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("sets", nargs="+")
    parser.add_argument(
        "--deep", type=json.loads, default={"filter": "sda"}, help="its chain entry, as JSON"
    )
    arguments = parser.parse_args()
    name = arguments.deep["filter"]
    print(f"{json.dumps(arguments.deep)}. Each pair is the fast path alone, then the chain.")
    common.heading(
        *("Set", "Ham / spam", "Sent deep", "Ham tagged at 5", "Spam missed at 5"),
        *("Missed at the fast path's ham error", "At 0.1%", "At 0.5%", "Training, s"),
    )
    for corpus in arguments.sets:
        training, test = (common.listed(arguments.corpora / corpus / p) for p in ("train", "test"))
        start = time.process_time()
        with common.trained_chain(training, ["tsvm-nb", "dbn-svdd", arguments.deep]) as chain:
            seconds = time.process_time() - start
            verdicts = common.judge(chain, test)
        is_spam, tag = common.labels(test), chain.settings.thresholds.tag
        both = np.array([(verdict.findings[0].points, verdict.score) for verdict in verdicts]).T
        share = np.mean([verdict.findings[-1].filter == name for verdict in verdicts])
        ham = int((~is_spam).sum())
        tagged = [int((scores[~is_spam] >= tag).sum()) for scores in both]
        pairs = [tagged, [int((scores[is_spam] < tag).sum()) for scores in both]]
        for allowed in (tagged[0], ham // 1000, ham // 200):
            pairs.append([missed(scores, is_spam, allowed) for scores in both])
        common.row(
            *(corpus, f"{ham:,} / {is_spam.sum():,}", f"{share:.1%}" if share else "no weight"),
            *(f"{fast} → {whole}" for fast, whole in pairs),
            f"{seconds:.0f}",
        )
    if "zh-sms" in arguments.sets:
        print(f"\n{common.CHINESE_CAVEAT}")


if __name__ == "__main__":
    main()
