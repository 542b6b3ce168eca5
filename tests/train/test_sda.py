import numpy as np
import pytest
import torch

from postlion.filters.sda import Sda, words_of
from postlion.filters.settings import SdaOptions
from postlion.mail.words import tokenise
from postlion.train import sda
from postlion.train.fine_tuning import Task, fine_tune
from support.deep import HAM_WORDS, SPAM_WORDS, labelled, no_progress

OPTIONS = SdaOptions(epochs=8)
TRAINING, VALIDATION, TEST = labelled(200, seed=0), labelled(40, seed=1), labelled(60, seed=2)


def train(unlabelled=(), seed=0):
    return sda.train_autoencoders(OPTIONS, TRAINING, VALIDATION, unlabelled, no_progress, seed)


@pytest.fixture(scope="module")
def trained():
    return train()


def test_it_learns_and_serves_what_torch_computes(trained):
    network, vocabulary = trained
    served = Sda.from_stored(network.served(vocabulary).to_stored())
    margins = np.array([served.margin(text) for text in TEST.texts])
    vectors = sda.vectorise(vocabulary, [words_of(text) for text in TEST.texts])
    assert margins == pytest.approx(network(vectors).detach().numpy(), abs=1e-4)
    assert ((margins > 0) == TEST.is_spam).all()
    assert served.margin("wholly unheard vocabulary") is None


def test_training_is_seeded_and_unlabelled_mail_shapes_it(trained):
    def weights(network, _):
        return network.linears[0].weight

    assert torch.equal(weights(*train()), weights(*trained))
    assert not torch.equal(weights(*train(unlabelled=TEST.texts)), weights(*trained))


def test_words_are_chosen_by_information_gain_and_are_no_stop_words(monkeypatch):
    monkeypatch.setattr(sda, "WORDS", 20)
    documents = [words_of(t) + ["the"] * int(spam) for t, spam in zip(*TRAINING, strict=True)]
    assert set(sda.select_words(documents, TRAINING.is_spam).words) == {*HAM_WORDS, *SPAM_WORDS}


def test_pretraining_changes_each_hidden_layer_and_learns_to_fill_in_masked_words():
    """The words come in pairs, and a denoiser that sees one of a pair expects the other."""
    torch.manual_seed(0)
    pairs = np.random.default_rng(0).integers(10, size=1500)
    vocabulary = sda.Vocabulary(HAM_WORDS + SPAM_WORDS, np.ones(20, np.float32))
    network = sda.Autoencoders(20)
    before = [layer.weight.clone() for layer in network.linears]
    vectors = sda.vectorise(vocabulary, [[HAM_WORDS[n], SPAM_WORDS[n]] for n in pairs])
    sda.pretrain(network, vectors, lambda steps: None)

    changed = [not torch.equal(w, x.weight) for w, x in zip(before, network.linears, strict=True)]
    assert changed == [True, True, True, False]
    first = network.linears[0]
    halves = network.inputs(sda.vectorise(vocabulary, [[word] for word in HAM_WORDS]))
    restored = first(halves).sigmoid() @ first.weight
    assert (restored - restored.mean(dim=0))[:, 10:].argmax(dim=1).tolist() == list(range(10))


def test_fine_tuning_stops_early_and_keeps_its_best_epoch():
    """The validation labels are the training labels' opposite, so the first epoch is the best."""
    network = torch.nn.Linear(1, 1, bias=False)
    inputs, is_spam = torch.tensor([[-1.0], [1.0]]), np.array([False, True])
    weights = []

    def margins(rows):
        return network(inputs[rows])[:, 0]

    optimiser = torch.optim.SGD(network.parameters(), 0.5)
    tasks = Task(margins, is_spam), Task(margins, ~is_spam)
    fine_tune(network, optimiser, *tasks, 50, 2, lambda _: weights.append(network.weight.item()))
    assert len(weights) == 4
    assert network.weight.item() == weights[0] < weights[-1]


def test_ascii_is_cut_as_any_other_text_is():
    text = "".join(f"a{chr(code)}b {chr(code)} " for code in range(128)) + "don't o'1 'tis"
    assert words_of(text) == tokenise(text)
