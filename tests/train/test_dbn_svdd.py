import numpy as np
import pytest
import torch
from scipy.optimize import minimize

from postlion.filters.dbn_svdd import DbnSvdd, NoveltyModel, character_mix
from postlion.filters.verdict import Mark
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message
from postlion.train.dbn_svdd import fit_belief_network, fit_mail_novelty, fit_rbm
from postlion.train.svdd import smallest_sphere
from support.deep import CHINESE, as_mail, labelled

RUSSIAN = "уважаемые коллеги, совещание переносится на среду."


def test_without_slack_a_right_triangles_hypotenuse_is_the_diameter():
    points = np.array([[0, 0], [6, 0], [0, 8], [1, 1], [1, 2], [2, 1]], float)
    centre, radius = smallest_sphere(points, outliers=0.01)
    assert centre == pytest.approx([3, 4], abs=0.02)
    assert radius == pytest.approx(5, abs=0.02)


def test_with_slack_a_far_point_pulls_only_as_hard_as_its_weight_allows():
    """No weight may pass 0.4, and weight goes to the points that are furthest out.

    So 10 and -1 have 0.4 each, and 0 the rest: the centre is 3.6, and 0 lies on the sphere.
    """
    centre, radius = smallest_sphere(np.array([[-1.0], [0], [1], [2], [10]]), outliers=0.5)
    assert (centre[0], radius) == pytest.approx((3.6, 3.6))


def test_no_other_sphere_costs_less():
    points = np.random.default_rng(0).exponential(size=(200, 3))

    def cost(sphere):
        slack = (((points - sphere[:3]) ** 2).sum(axis=1) - sphere[3] ** 2).clip(0)
        return sphere[3] ** 2 + slack.mean() / 0.1

    centre, radius = smallest_sphere(points, outliers=0.1)
    best = minimize(cost, [1, 1, 1, 2], method="Nelder-Mead", options={"fatol": 1e-9})
    assert cost([*centre, radius]) <= best.fun + 1e-3


@pytest.mark.parametrize("is_gaussian", [True, False])
def test_an_rbm_learns_to_restore_its_patterns(is_gaussian):
    torch.manual_seed(0)
    data = (torch.rand(4, 24) < 0.5).float().repeat(500, 1)
    rbm = fit_rbm(data, 16, is_gaussian, lambda steps: None)
    shuffled = data[:, torch.randperm(24)]
    own, other = (((rbm.visible(rbm.hidden(x)) - x) ** 2).mean() for x in (data, shuffled))
    assert own < data.var(dim=0).mean() / 2 < other


def test_the_served_network_matches_torchs():
    inputs = np.random.default_rng(0).normal(3, 2, (100, 12)).astype(np.float32)
    network = fit_belief_network(inputs, inputs.mean(axis=0), inputs.std(axis=0), (8, 4))
    torch.manual_seed(0)
    visible = torch.from_numpy((inputs - inputs.mean(axis=0)) / inputs.std(axis=0))
    lower = fit_rbm(visible, 8, True, lambda steps: None)
    upper = fit_rbm(lower.hidden(visible), 4, False, lambda steps: None)
    code, error = network.encode(inputs)
    missed = lower.visible(lower.hidden(visible)) - visible
    assert code == pytest.approx(upper.hidden(lower.hidden(visible)).numpy(), abs=1e-4)
    assert error == pytest.approx(missed.norm(dim=1).numpy(), abs=1e-3)


def test_other_scripts_are_novel_and_short_english_is_not():
    model = fit_mail_novelty([f"\n{text}" for text in labelled(600, seed=0).texts], 0.01)
    step = DbnSvdd(NoveltyModel.from_stored(model.to_stored()))

    def check(text):
        return step.check(Envelope(), Message(as_mail(text)), [])

    for text in (CHINESE, RUSSIAN):
        assert (check(text).points, check(text).marks) == (0, (Mark.NOVEL,))
    for length in (len(CHINESE), None):
        assert sum(bool(check(text[:length])) for text in labelled(200, seed=1).texts) <= 6


def test_an_alphabet_cannot_pass_for_chinese():
    points = np.random.default_rng(0).integers(0x4E00, 0x5E00, (400, 40))
    model = fit_mail_novelty(["".join(map(chr, text)) for text in points], 0.01)
    russian = "".join(filter(str.isalpha, RUSSIAN))
    assert model.squared_distance(character_mix(russian)) > (2 * model.radius) ** 2
