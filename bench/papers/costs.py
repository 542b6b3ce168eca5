"""What each model costs a message as it is served, and how far that is from torch's answer."""

import argparse
import time
from pathlib import Path

import common
import numpy as np
import torch
from transformers import ErnieConfig, ErnieModel

from postlion.filters.dbn_svdd import DbnSvdd
from postlion.filters.ernie_capsnet import ErnieCapsNet, token_ids
from postlion.filters.sda import words_of
from postlion.filters.settings import ErnieCapsNetOptions, SdaOptions
from postlion.mail.envelope import Envelope
from postlion.train.capsules import CapsuleHead
from postlion.train.dbn_svdd import fit_mail_novelty
from postlion.train.encoders import load_encoder
from postlion.train.ernie_capsnet import Classifier, export
from postlion.train.reading import open_message
from postlion.train.sda import train_autoencoders, vectorise

SAMPLED = 1_000
NANO = ErnieConfig(
    vocab_size=40_000,
    hidden_size=312,
    num_hidden_layers=4,
    num_attention_heads=12,
    intermediate_size=1_248,
    use_task_id=True,
)


def milliseconds(score, inputs) -> str:
    start = time.process_time()
    for one in inputs:
        score(one)
    return f"{1e3 * (time.process_time() - start) / len(inputs):.3f}"


def measure(corpus: Path, nano: ErnieCapsNet) -> None:
    mail = common.listed(corpus / "train")
    parts = common.split(common.split(mail, min(2 * SAMPLED / len(mail), 1))[1], 0.5)
    training, test = map(common.labelled, parts)
    novelty = DbnSvdd(fit_mail_novelty(training.texts, 0.01))
    network, vocabulary = train_autoencoders(
        SdaOptions(pretraining_messages=200), training, test, [], common.no_progress
    )
    sda = network.served(vocabulary)
    exact = network(vectorise(vocabulary, [*map(words_of, test.texts)])).tolist()
    gap = max(abs((sda.margin(text) or x) - x) for text, x in zip(test.texts, exact, strict=True))
    messages = [m for stored in parts[1] if (m := open_message(stored, "")).normalised]
    envelope = Envelope()
    common.row(
        corpus.name,
        milliseconds(lambda message: novelty.check(envelope, message, ()), messages),
        milliseconds(sda.margin, test.texts),
        milliseconds(nano.margin, test.texts[::5]),
        f"{np.mean([len(token_ids(nano.tokenizer, text)) for text in test.texts[::5]]):.0f}",
        f"{gap:.0e}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    corpora = parser.parse_args().corpora
    # Time depends on the shape alone, so nano's has random weights here, and BERT's tokenizer.
    tokenizer, _ = load_encoder(ErnieCapsNetOptions(encoder="google-bert/bert-base-chinese"))
    torch.manual_seed(0)
    network = Classifier(ErnieModel(NANO), CapsuleHead(NANO.hidden_size, "gelu"))
    nano = ErnieCapsNet(tokenizer, export(network, tokenizer))
    common.heading(
        *("Mail", "dbn-svdd, ms", "sda, ms", "ernie-capsnet at nano's size, ms", "Its tokens"),
        "sda's largest difference from torch",
    )
    for name in ("spamassassin", "enron", "zh-sms"):
        measure(corpora / name, nano)


if __name__ == "__main__":
    main()
