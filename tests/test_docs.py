import re
import runpy

import pytest

from support import REPO


def test_the_configuration_reference_is_current():
    generator = runpy.run_path(str(REPO / "docs/generate_configuration.py"))
    assert generator["PAGE"].read_text("utf-8") == generator["page"]()


@pytest.mark.parametrize(
    "page", [*REPO.glob("*.md"), *REPO.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
