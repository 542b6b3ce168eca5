"""What the filters that need no network do to accuracy, and what the default ones cost.

python bench/evidence/offline.py CORPORA [train|test]

The content score is the starter model's, which has the most to lose to stray points.
"""

import asyncio
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))
from corpora import read, row

from postlion.filters.chain import Chain
from postlion.filters.settings import ChainSettings
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message
from postlion.train.metrics import summarise

SETS = ("spamassassin", "modern", "list-ham", "zh-mail", "enron", "zh-sms")
CONTENT = ["gtube", "tsvm-nb", "disguise"]
# The corpora's owners are many or unknown, so an invented site stands in for them.
SITE = {"domains": ["lionmail.example"], "people": {"张伟": [], "Alice Wong": []}}
EVERYTHING = [
    {"filter": "images", "seconds": 30},
    *CONTENT,
    {"filter": "impersonation", **SITE},
    "attachments",
    "replies",
]


async def compare(corpora: Path, split: str, state_dir: str) -> None:
    before, after = (
        Chain(ChainSettings(state_dir=state_dir, chain=chain, filter_timeout=60))
        for chain in (CONTENT, EVERYTHING)
    )
    row("Set", "Ham / spam", "1−ROCA %", "Ham tagged", "Spam caught", "Findings")
    for name in SETS:
        if not (corpora / name / split).exists():
            continue
        mail, scores, findings = read(corpora / name / split), [], Counter()
        for raw, is_spam in mail:
            verdict = await after.judge(Envelope(), raw)
            added = [f.filter for f in verdict.findings if f.filter not in CONTENT]
            findings.update(f"{name} on {'spam' if is_spam else 'ham'}" for name in added)
            plain = await before.judge(Envelope(), raw) if added else verdict
            scores.append((plain.score, verdict.score))
        labels = np.array([is_spam for _, is_spam in mail])
        old, new = (summarise(column, labels, verdict.required) for column in np.array(scores).T)
        ranks = [f"{f['misranked_percent']:.4f}" for f in (old, new) if f["spam"]]
        counts = [f"{old[key]} → {new[key]}" for key in ("ham_tagged", "spam_caught")]
        row(name, f"{old['ham']} / {old['spam']}", " → ".join(ranks), *counts, dict(findings))


def cost(corpora: Path, state_dir: str) -> None:
    chain = Chain(ChainSettings(state_dir=state_dir, chain=["attachments", "replies"]))
    attachments, replies = chain.filters
    messages = [Message(raw) for raw, _ in read(corpora / "spamassassin/train")]
    plain, envelope = [message for message in messages if not message.attachments], Envelope()
    for name, step in (("attachments", attachments.wants), ("replies", replies.check)):
        start = time.process_time()
        for message in plain:
            step(envelope, message, ())
        each = (time.process_time() - start) / len(plain)
        print(f"{name}: {1e6 * each:.1f} µs on mail without attachments")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as empty:
        asyncio.run(compare(Path(sys.argv[1]), (sys.argv[2:] or ["test"])[0], empty))
        cost(Path(sys.argv[1]), empty)
