"""The share of mail that DBN-SVDD marks as novel, after training on English alone."""

import argparse
from pathlib import Path

import common
import numpy as np

from postlion.filters.dbn_svdd import character_mix
from postlion.filters.settings import DbnSvddOptions
from postlion.train.dbn_svdd import MOST_MESSAGES, fit_mail_novelty
from postlion.train.reading import open_message
from postlion.train.texts import opening, sample


def texts(maildir: Path, english_only: bool = False) -> list[str]:
    mail = common.listed(maildir)
    messages = (open_message(mail[row], "") for row in sample(np.arange(len(mail)), MOST_MESSAGES))
    return [opening(m) for m in messages if not (english_only and m.normalised.han)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    corpora = parser.parse_args().corpora
    chinese, modern, lists = (texts(corpora / n / "test") for n in ("zh-sms", "modern", "list-ham"))
    common.heading(
        *("Trained on", "Model", "zh-sms", "Own test mail", "The same, cut as short as zh-sms"),
        *("modern", "list-ham"),
    )
    for name in ("spamassassin", "enron"):
        training, own = (texts(corpora / name / part, True) for part in ("train", "test"))
        cut = [text[: len(short)] for text, short in zip(own, chinese, strict=False)]
        for label, with_error in (("as published", False), ("with the error", True)):
            model = fit_mail_novelty(training, DbnSvddOptions().outliers, with_error=with_error)
            mixes = (np.stack([*map(character_mix, t)]) for t in (chinese, own, cut, modern, lists))
            shares = ((model.squared_distance(mix) > model.radius**2).mean() for mix in mixes)
            common.row(name, label, *(f"{share:.1%}" for share in shares))
    print(f"\n{common.CHINESE_CAVEAT}")


if __name__ == "__main__":
    main()
