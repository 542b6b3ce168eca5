"""How many variants one report catches, how much ham it touches, and what the filter costs.

python bench/campaigns/variants.py CORPORA [--side train]

Settings were chosen on the `train` side. The `campaign` filter is measured without the models.
"""

import argparse
import random
import re
import string
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from corpora import read, row
from disguises import Disguiser, rebuilt
from texts import similar_pairs

from postlion.filters.campaigns.campaign import Campaign
from postlion.filters.campaigns.fingerprint import FINGERPRINT, fingerprint
from postlion.filters.campaigns.index import REPORT, Index
from postlion.filters.campaigns.options import CampaignOptions
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message

SETS = ("spamassassin", "enron", "modern", "list-ham", "zh-sms")
SEEDS = 100  # Reported messages from each set, for each generated trick.
NAMES = ["Alice Wong", "Robert", "Mr. Okafor", "Dana Whitfield-Jones", "customer"]
CHINESE_NAMES = ["王先生", "李晓梅", "张经理", "欧阳女士", "会员"]
chance = random.Random(0)


def reports_of(messages: list[Message]) -> np.ndarray:
    reports = np.zeros(len(messages), REPORT)
    reports["fingerprint"] = np.frombuffer(b"".join(map(fingerprint, messages)), FINGERPRINT)
    reports["id"], reports["taught_at"] = range(len(messages)), time.time()
    return reports


def matcher(reports: np.ndarray):
    campaign = Campaign(CampaignOptions(), Index.of(reports), Index.of(reports[:0]), 5)
    return lambda message: campaign.check(Envelope(), message, ())


def noise(length: int) -> str:
    return "".join(chance.choices(string.ascii_lowercase + string.digits, k=length))


def readdressed(raw: bytes) -> bytes:
    """Another subject, greeting, name, numbers and links, and a random line at the end."""
    message = Message(raw)
    text = re.sub(r"https?://\S+", lambda _: f"http://{noise(9)}.example/{noise(20)}", message.text)
    text = re.sub(r"\d+|x{2,}", lambda _: str(chance.randrange(10**6)), text)
    if message.is_chinese:
        text = f"尊敬的{chance.choice(CHINESE_NAMES)}：{text} 联系{chance.choice(CHINESE_NAMES)}"
    else:
        text = f"Dear {chance.choice(NAMES)},\n{text}\n{chance.choice(NAMES)}"
    return rebuilt(raw, noise(12), f"{text}\n{noise(24)}", False)


def share(hits: list) -> str:
    return f"{np.mean([bool(hit) for hit in hits]):.1%} of {len(hits):,}" if hits else "none"


def generated(spam: dict[str, list[Message]], ham: list[Message]) -> None:
    """The report and its variant are addressed differently, and the variant is then disguised."""
    tricks = Disguiser([message.text for message in chance.sample(ham, 500)]).tricks
    seeds = {}
    for name, messages in spam.items():
        sampled = chance.sample(messages, min(SEEDS, len(messages)))
        reports = reports_of([Message(readdressed(message.raw)) for message in sampled])
        kept = np.flatnonzero(reports["fingerprint"]["is_telling"])
        seeds[name] = [(sampled[n].raw, matcher(reports[n : n + 1])) for n in kept]
    row("New names, numbers and links, and", *seeds)
    for trick, disguise in tricks.items():
        hits = [[m(Message(disguise(readdressed(raw)))) for raw, m in s] for s in seeds.values()]
        row(trick, *map(share, hits))


def real(name: str, spam: list[Message], reports: np.ndarray) -> None:
    """One near-duplicate for each spam that has any, so that no large run decides the figure."""
    bodies = [" ".join(m.normalised.text.partition("\n")[2][:3000].split()) for m in spam]
    distinct = list({body: n for n, body in enumerate(bodies)}.values())
    distinct = chance.sample(distinct, min(len(distinct), 2_500))
    pairs = similar_pairs([bodies[n] for n in distinct], 0.6, 4 if name == "zh-sms" else 8)
    cells = []
    for least, most in ((0.8, 1.1), (0.6, 0.8)):
        chosen = (pairs.data >= least) & (pairs.data < most) & (pairs.row != pairs.col)
        order = np.random.default_rng(0).permutation(np.flatnonzero(chosen))
        partners = {distinct[pairs.row[n]]: distinct[pairs.col[n]] for n in order}
        hits = {a: matcher(reports[a : a + 1])(spam[b]) for a, b in partners.items()}
        telling = [hit for a, hit in hits.items() if reports["fingerprint"]["is_telling"][a]]
        cells += [share(list(hits.values())), share(telling)]
    row(name, share(list(reports["fingerprint"]["is_telling"])), *cells)


def cost(reports: np.ndarray, mail: dict[str, list[Message]]) -> None:
    """The real fingerprints, after enough random ones to make 100,000."""
    filler = np.zeros(100_000, REPORT)
    filler["fingerprint"]["is_telling"] = True
    hashes = filler["fingerprint"]["hashes"]
    hashes[:] = np.random.default_rng(0).integers(1 << 32, size=hashes.shape)
    telling = reports[reports["fingerprint"]["is_telling"]]
    match = matcher(np.append(filler[len(telling) :], telling))
    row("Mail", "µs a message", "Matched")
    for name, messages in mail.items():
        start = time.process_time()
        hits = list(map(match, messages))
        row(name, f"{(time.process_time() - start) / len(messages) * 1e6:.0f}", share(hits))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--side", default="test", choices=["train", "test"])
    arguments = parser.parse_args()
    ham, spam = {}, {}
    for name in SETS:
        for raw, is_spam in read(arguments.corpora / name / arguments.side):
            (spam if is_spam else ham).setdefault(name, []).append(Message(raw))
    reports = {name: reports_of(messages) for name, messages in spam.items()}
    row("Set", "Has a fingerprint", "≥ 0.8", "with a fingerprint", "0.6 to 0.8", "with one")
    for name in spam:
        real(name, spam[name], reports[name])
    every_report = np.concatenate(list(reports.values()))
    match = matcher(every_report)
    row(f"Ham, with {len(every_report):,} spam reported", "Messages", "Matched")
    for name, messages in ham.items():
        row(name, len(messages), sum(map(bool, map(match, messages))))
    cost(every_report, {f"{n} ham": m for n, m in ham.items()} | spam)
    generated(spam, [message for messages in ham.values() for message in messages])


if __name__ == "__main__":
    main()
