import numpy as np
import pytest
from pydantic import ValidationError

from postlion.filters.dbn_svdd import character_mix
from postlion.filters.deep import Correction, DeepFilter
from postlion.filters.passages import LONG_TEXT
from postlion.filters.sda import Vocabulary, words_of
from postlion.filters.settings import ChainSettings, ErnieCapsNetOptions
from postlion.filters.verdict import Finding, Mark
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message
from support.deep import CHINESE, as_mail

NOVEL = Finding("dbn-svdd", 0, "", marks=(Mark.NOVEL,))
ENGLISH = Message(as_mail("see you at noon"))


class Constant:
    def __init__(self, value):
        self.value = value

    def margin(self, text):
        return self.value


def deep(margin=2.0):
    """It has a weight in English only."""
    options = ErnieCapsNetOptions(unsure=[-2, 6])
    return DeepFilter(options, Constant(margin), [Correction(0.5, 3, 1), None])


def fast(points, **flags):
    return Finding("tsvm-nb", points, "", **flags)


@pytest.mark.parametrize(
    ("earlier", "is_wanted"),
    [
        ([fast(-2)], True),
        ([fast(6)], True),
        ([fast(-2.1)], False),
        ([fast(6.1)], False),
        ([fast(20), NOVEL], True),
        ([fast(3), Finding("gtube", 1000, "")], True),
        ([fast(0, failed=True), NOVEL], False),
    ],
)
def test_only_unsure_or_novel_mail_goes_deep(earlier, is_wanted):
    assert deep().wants(Envelope(), ENGLISH, earlier) is is_wanted


def test_a_language_in_which_it_did_not_help_is_skipped():
    assert not deep().wants(Envelope(), Message(as_mail(CHINESE)), [fast(0), NOVEL])


def test_points_correct_the_content_score_and_no_other():
    earlier = [Finding("gtube", 1000, ""), fast(3), Finding("sda", 1, "")]
    assert 3 + 1 + deep().check(Envelope(), ENGLISH, earlier).points == 0.5 * 4 + 3 * 2 + 1


def test_a_network_with_nothing_to_go_on_is_silent():
    assert deep(margin=None).check(Envelope(), ENGLISH, [fast(3)]) is None


@pytest.mark.parametrize(
    ("earlier", "tag_only"),
    [([fast(5)], False), ([fast(5, tag_only=True)], True), ([fast(5), NOVEL], True)],
)
def test_points_reject_only_where_the_fast_path_may(earlier, tag_only):
    assert deep().check(Envelope(), ENGLISH, earlier).tag_only is tag_only


def test_innocent_padding_cannot_talk_a_network_into_clearing_spam():
    padded = Message(as_mail("see you at noon " * LONG_TEXT))
    assert deep(margin=-2).check(Envelope(), ENGLISH, [fast(6)]).points < 0
    assert deep(margin=-2).check(Envelope(), padded, [fast(6)]).points == 0


@pytest.mark.parametrize(
    ("chain", "fix"),
    [
        (["sda", "tsvm-nb"], "put tsvm-nb before it"),
        (["tsvm-nb", "ernie-capsnet", "dbn-svdd"], "put it earlier"),
        (["tsvm-nb", {"filter": "sda", "unsure": [9, -4]}], "lowest score and then the highest"),
    ],
)
def test_a_chain_that_cannot_work_is_refused(chain, fix):
    with pytest.raises(ValidationError, match=fix):
        ChainSettings.model_validate({"chain": chain})


def test_the_networks_inputs_have_not_changed():
    """If they must, raise FEATURES_VERSION, or stored weights would be misread."""
    mix = character_mix("aaaa 12\n发票")
    tenths = {int(slot): round(float(mix[slot] ** 2 * 10)) for slot in mix.nonzero()[0]}
    assert tenths == {32: 2, 48: 2, 97: 4, 161: 1, 235: 1}
    vocabulary = Vocabulary(["发票", "cheap", "absent"], np.array([1, 2, 3], np.float32))
    columns, values = vocabulary.tf_idf(words_of("cheap, cheap and unknown 发票"))
    expected = np.array([2 * (1 + np.log(2)), 1])
    assert columns.tolist() == [1, 0]
    assert values == pytest.approx(expected / np.linalg.norm(expected))
