import numpy as np
import pytest
import torch
import transformers

from postlion import PostlionError
from postlion.filters.ernie_capsnet import ErnieCapsNet, to_stored, token_ids
from postlion.filters.settings import ErnieCapsNetOptions
from postlion.train.capsules import ACTIVATIONS, CapsuleHead, route, squash
from postlion.train.encoders import load_encoder
from postlion.train.ernie_capsnet import export, train_classifier
from support.deep import CHINESE, labelled, no_progress, save_tiny_ernie

REAL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def tiny_ernie(tmp_path_factory):
    return save_tiny_ernie(tmp_path_factory.mktemp("ernie"))


@pytest.mark.parametrize("is_pretrained", [False, True], ids=["tiny ERNIE", "real encoder"])
def test_it_learns_and_the_int8_graph_serves_what_torch_computes(tiny_ernie, is_pretrained):
    if is_pretrained:
        options = ErnieCapsNetOptions(encoder=REAL_ENCODER, layers=1, epochs=2, tokens=32)
    else:
        options = ErnieCapsNetOptions(encoder=tiny_ernie, epochs=5, tokens=32, activation="squash")
    network, tokenizer = train_classifier(options, labelled(320, 0), labelled(32, 1), no_progress)
    test = labelled(40, seed=2)
    texts = [*test.texts, "", "casino", CHINESE, "agenda river " * 500]
    exact = network.margins([token_ids(tokenizer, text) for text in texts]).detach().numpy()
    stored = to_stored(tokenizer, export(network, tokenizer), options.encoder)
    served = np.array(list(map(ErnieCapsNet.from_stored(stored).margin, texts)))

    assert ((served[:40] > 0) == test.is_spam).mean() >= (0.95 if is_pretrained else 0.8)
    assert served == pytest.approx(exact, abs=0.1 * float(exact.std()))
    weights = sum(p.numel() for p in network.parameters())
    assert len(stored.arrays["graph"]) < 1.5 * weights + 2e5  # Floats would take four bytes each.
    untuned = load_encoder(options)[1].encoder.layer
    assert len(untuned) == (1 if is_pretrained else 2)
    assert not torch.equal(
        *(x[0].output.dense.weight for x in (untuned, network.encoder.encoder.layer))
    )


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_padding_changes_nothing(activation):
    torch.manual_seed(0)
    head, tokens = CapsuleHead(6, activation), torch.randn(1, 12, 6)
    for length in (2, 5, 8):
        alone = head.summarise(tokens[:, :length], torch.ones(1, length))
        padded = head.summarise(tokens, (torch.arange(12) < length)[None].float())
        assert torch.allclose(alone, padded, atol=1e-5)


def test_squash_keeps_the_direction_and_bounds_the_length():
    assert squash(torch.tensor([3.0, 4.0])).tolist() == pytest.approx([15 / 26, 20 / 26])


def test_routing_sends_capsules_where_their_votes_agree():
    votes = torch.zeros(1, 2, 2, 16)
    votes[0, :, 0, 0] = torch.tensor([2.0, 2.0])
    votes[0, :, 1, 0] = torch.tensor([2.0, -2.0])
    agreed, disputed = route(votes, torch.full((1, 2), 0.5), ACTIVATIONS["gelu"])[0, :, 0].tolist()
    assert agreed > 1.9  # An even split would give GELU(1).
    assert disputed == 0


def test_a_failed_download_says_how_to_do_without(monkeypatch):
    def refuse(*_, **__):
        raise OSError("no route to the hub")

    monkeypatch.setattr(transformers.AutoConfig, "from_pretrained", refuse)
    with pytest.raises(PostlionError, match=r"ernie-3.0-nano-zh.*no route.*folder.*HF_ENDPOINT"):
        load_encoder(ErnieCapsNetOptions())


def test_a_folder_without_an_encoder_is_named(tmp_path):
    (tmp_path / "empty").mkdir()
    options = ErnieCapsNetOptions.model_validate({"encoder": "empty"}, context={"folder": tmp_path})
    with pytest.raises(PostlionError, match=f"{tmp_path}/empty holds no BERT-like encoder"):
        load_encoder(options)
