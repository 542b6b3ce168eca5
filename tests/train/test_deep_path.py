"""`postlion train` with the deep path, and what is then served."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from postlion import PostlionError
from postlion.train import plan, sda
from postlion.train.texts import Labelled
from support.deep import CHINESE, Site, as_mail, entangled, labelled, save_tiny_ernie

SDA = {"filter": "sda", "epochs": 30, "pretraining_messages": 200}
CHAIN = ["tsvm-nb", "dbn-svdd", SDA]
TEST = labelled(100, seed=9, write=entangled)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Half of its mail is beyond the fast path."""
    plain, hard = labelled(500, seed=0), labelled(700, seed=1, write=entangled)
    mail = Labelled(plain.texts + hard.texts, np.append(plain.is_spam, hard.is_spam))
    site = Site(tmp_path_factory.mktemp("site"), mail, chain=CHAIN)
    return site, site.train().output


@pytest.fixture
def site(trained, tmp_path):
    """A copy that a test may change."""
    shutil.copytree(trained[0].folder, tmp_path, dirs_exist_ok=True)
    return Site(tmp_path, Labelled([], []), chain=CHAIN)


def accuracy(site):
    return np.mean(np.array([v.score > 0 for v in site.judge(*TEST.texts)]) == TEST.is_spam)


def filters_of(verdict):
    return [finding.filter for finding in verdict.findings]


def trained_filters(version):
    return [name for name in version.models if name not in plan.FAST_PATH_RECORDS]


def same_arrays(name, *versions):
    one, other = (version.models[name].arrays for version in versions)
    return all(np.array_equal(one[key], other[key]) for key in one)


def unchanged(before, after):
    return [name for name in trained_filters(before) if same_arrays(name, before, after)]


def without_torch(monkeypatch):
    monkeypatch.setattr(plan, "find_spec", lambda name: None)


def test_the_deep_path_settles_what_the_fast_path_cannot(trained, site):
    assert "spam missed" in trained[1]
    assert accuracy(site) >= 0.95
    site.configure(chain=["tsvm-nb"])
    assert accuracy(site) < 0.7


def test_sure_mail_stays_on_the_fast_path_and_novelty_gives_no_points(site):
    site.configure(chain=["tsvm-nb", "dbn-svdd", SDA | {"unsure": [-2, 2]}])
    sure, novel = site.judge(labelled(1, seed=5).texts[0], CHINESE)
    assert filters_of(sure) == ["tsvm-nb"]
    assert filters_of(novel) == ["tsvm-nb", "dbn-svdd"]
    assert novel.score == novel.findings[0].points


def test_past_the_deadline_the_fast_paths_score_stands(site):
    site.configure(chain=CHAIN, filter_timeout=1e-9)
    (verdict,) = site.judge(TEST.texts[1])
    fast, late = verdict.findings
    assert verdict.score == fast.points
    assert (late.filter, late.failed, "timed out" in late.reason) == ("sda", True, True)


def test_the_gateways_workers_serve_the_deep_path(site, start_gateway, sink):
    gateway = start_gateway(state_dir=site.folder / "state", chain=CHAIN)
    assert gateway.send(as_mail(TEST.texts[1]).replace(b"\n", b"\r\n")) == 250
    assert f"sda:{site.judge(TEST.texts[1])[0].findings[-1].points:.2f}" in gateway.log()


def test_only_refits_one_filter_and_the_corrections_after_it(site):
    first = site.version()
    for path in sorted((site.maildir / "cur").iterdir())[:30]:
        path.unlink()
    assert "Kept from the last model: dbn-svdd, sda" in site.train("--only", "tsvm-nb").output
    second = site.version()
    assert unchanged(first, second) == ["dbn-svdd", "sda"]
    assert first.models["sda"].values["corrections"] != second.models["sda"].values["corrections"]
    assert accuracy(site) >= 0.95

    site.configure(chain=["tsvm-nb", "dbn-svdd", SDA | {"epochs": 1}])
    output = site.train("--only", "sda", "--unlabelled", site.maildir / ".Junk").output
    assert "Pre-training sda on 800 messages" in output
    assert unchanged(second, site.version()) == ["tsvm-nb", "dbn-svdd"]


def test_a_kept_network_is_never_weighed_on_mail_that_it_learned_from(site):
    def weighed():
        return site.version().report["deep"]["sda"]["languages"]["English and others"]["messages"]

    held_out = weighed()
    site.train("--only", "tsvm-nb")
    assert 0.9 * held_out <= weighed() <= 1.1 * held_out


def test_an_interrupted_run_leaves_the_model_alone(site, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = sorted((site.folder / "state/models").iterdir()), site.version().name
    monkeypatch.setattr(sda, "fine_tune", interrupt)
    assert site.train().exit_code == 1
    assert (sorted((site.folder / "state/models").iterdir()), site.version().name) == before


@pytest.mark.parametrize("array", ["sda.weights1", "dbn-svdd.lower_weights"])
def test_a_damaged_network_does_not_load(site, array):
    np.save(site.folder / "state/models" / site.version().name / array, np.zeros((3, 3), "f"))
    with pytest.raises(PostlionError, match="damaged"):
        site.judge("hello")


def test_without_the_extra_the_fast_path_is_fitted_and_one_line_says_why(tmp_path, monkeypatch):
    without_torch(monkeypatch)
    site = Site(tmp_path, labelled(40, seed=0))
    lines = site.train().output.splitlines()
    assert sum(plan.INSTALL_HINT in line for line in lines) == 1
    assert trained_filters(site.version()) == ["tsvm-nb"]
    assert "needs torch" in site.train("--only", "sda").output


def test_without_the_extra_networks_trained_elsewhere_are_kept(site, monkeypatch):
    without_torch(monkeypatch)
    assert site.train().exit_code == 0
    assert accuracy(site) >= 0.95


@pytest.mark.parametrize(
    ("name", "fix"), [("gtube", "use one of: tsvm-nb, dbn-svdd, sda"), ("sda", "without --only")]
)
def test_only_needs_a_model_to_refit_and_others_to_keep(tmp_path, name, fix):
    result = Site(tmp_path, labelled(4, seed=0)).train("--only", name)
    assert (result.exit_code, fix in result.output) == (1, True)


def test_unlabelled_mail_that_nothing_would_read_is_an_error(site):
    result = site.train("--only", "tsvm-nb", "--unlabelled", site.maildir)
    assert (result.exit_code, "--unlabelled is for sda" in result.output) == (1, True)


@pytest.mark.parametrize(("count", "outcome"), [(2, "not trained"), (40, "gets no weight")])
def test_a_tiny_site_trains_and_its_networks_get_no_weight(tmp_path, count, outcome):
    ernie = {"filter": "ernie-capsnet", "encoder": save_tiny_ernie(tmp_path / "ernie")}
    site = Site(tmp_path, labelled(count, seed=0), chain=[*CHAIN, ernie])
    assert site.train().output.count(outcome) == 2
    assert not {"sda", "ernie-capsnet"} & set(filters_of(site.judge("river")[0]))


def test_all_three_models_are_served_without_a_training_library(site):
    encoder = save_tiny_ernie(site.folder / "ernie")
    ernie = {"filter": "ernie-capsnet", "encoder": encoder, "epochs": 1, "messages": 64}
    site.configure(chain=[*CHAIN, ernie])
    site.train("--only", "ernie-capsnet")
    shutil.rmtree(encoder)
    # Random weights have nothing to add, so it is given its weight here.
    path = site.folder / "state/models" / site.version().name / "manifest.json"
    manifest = json.loads(path.read_text())
    gains = {"score_gain": 1, "margin_gain": 1, "bias": 0}
    manifest["models"]["ernie-capsnet"]["values"]["corrections"] = [gains, gains]
    path.write_text(json.dumps(manifest))

    text = f"{TEST.texts[0]} ЖЖЖЖЖЖЖЖЖЖЖЖЖЖЖЖЖЖ"
    program = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['torch', 'transformers', 'onnx', 'scipy', 'sklearn']))\n"
        "from postlion.cli.main import main; main()"
    )
    command = [sys.executable, "-c", program, "check", "-c", site.config_path, "--json", "-"]
    verdict = json.loads(subprocess.check_output(command, input=as_mail(text)))
    assert [f["filter"] for f in verdict["findings"]] == trained_filters(site.version())
    assert not any("failed" in finding["reason"] for finding in verdict["findings"])
    assert verdict["score"] == site.judge(text)[0].score
