"""How much disguised spam is still caught, by filters that were trained on clean mail.

    python bench/evasion.py CORPORA [--peers] [--validate]

--validate holds out a third of `train` in place of `test`, for tuning, and uses no starter.
Each cell is the share of the spam caught before that is still caught, then 1−ROCA in % when ham
and spam wear the same disguise.
"""

import sys
from pathlib import Path

import numpy as np
from corpora import FAST_CHAIN, Mail, postlion, read, row
from disguises import Disguiser
from peers import bogofilter, isolate, rspamd

from postlion.mail.message import Message
from postlion.train.metrics import misranked_percent

CHINESE_ONLY = ("traditional characters", "variant characters", "homophones")
SAMPLE = 2_500


def column(
    trained_filter, training: Mail, test: Mail, disguised: dict[str, list[bytes]]
) -> list[str]:
    is_spam = np.array([label for _, label in test])
    with trained_filter(training) as (score, threshold):
        clean = np.array(score([raw for raw, _ in test]))
        caught = is_spam & (clean >= threshold)
        cells = [f"{caught.sum() / is_spam.sum():.1%} / {misranked_percent(clean, is_spam):.3f}"]
        for name, mail in disguised.items():
            scores = np.array(score(mail))
            kept = f"{np.mean(scores[caught] >= threshold):.1%}" if caught.any() else "–"
            cells.append(f"{kept} / {misranked_percent(scores, is_spam):.3f}")
            if name == "traditional characters":
                before, after = (np.sum(s[~is_spam] >= threshold) for s in (clean, scores))
                cells[-1] += f" (ham tagged: {before}, then {after})"
    return cells


def main(corpora: Path, flags: list[str]) -> None:
    filters = {"postlion": postlion}
    if "--validate" in flags:
        filters = {"postlion": lambda training: postlion(training, FAST_CHAIN, "--no-starter")}
    if "--peers" in flags:
        isolate()
        filters |= {"bogofilter": bogofilter, "Rspamd": rspamd}
    for name in ("zh-sms", "spamassassin"):
        training = read(corpora / name / "train")
        if "--validate" in flags:
            test, training = training[::3], training[1::3] + training[2::3]
        else:
            test = read(corpora / name / "test")
        test = test[:SAMPLE]
        disguiser = Disguiser([Message(raw).text for raw, is_spam in training if not is_spam])
        disguised = {
            trick_name: [trick(raw) for raw, _ in test]
            for trick_name, trick in disguiser.tricks.items()
            if name == "zh-sms" or trick_name not in CHINESE_ONLY
        }
        row(name, *filters)
        columns = [
            column(trained_filter, training, test, disguised) for trained_filter in filters.values()
        ]
        for cells in zip(["as received (share of all spam)", *disguised], *columns, strict=True):
            row(*cells)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:]) if len(sys.argv) > 1 else sys.exit(__doc__)
