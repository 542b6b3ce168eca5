"""The example in docs/plugins.md, laid out as pip would install it."""

import json
import os
import re
import subprocess
import tomllib

import pytest

from postlion import PostlionError
from support import REPO
from support.evidence import Site
from support.gateway import POSTLION

EXAMPLE = dict(re.findall(r"```(\w+)\n(.*?)```", (REPO / "docs/plugins.md").read_text(), re.S))


@pytest.fixture
def installed(tmp_path, monkeypatch):
    project = tomllib.loads(EXAMPLE["toml"])["project"]
    [(group, entries)] = project["entry-points"].items()
    entries["misnamed"] = entries["watchword"]
    (tmp_path / "watchword.py").write_text(EXAMPLE["python"])
    (metadata := tmp_path / "postlion_watchword-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text(f"Name: {project['name']}\nVersion: 1.0\n")
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def test_the_documented_example(installed):
    (config := installed / "postlion.yaml").write_text(f"state_dir: state\n{EXAMPLE['yaml']}")
    output = subprocess.check_output(
        [POSTLION, "check", "-c", config, "--json", "-"],
        input="Subject: 本月发票\n\n请查收。\n".encode(),
        env=os.environ | {"PYTHONPATH": str(installed)},
    )
    expected = {"filter": "watchword", "points": 3, "reason": "the subject has 发票"}
    assert json.loads(output)["findings"][-1] == expected


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"filter": "watchword", "wrod": "x"}, "watchword did not start .*wrod"),
        ({"filter": "misnamed", "word": "x"}, "name = 'misnamed'"),
        ({"filter": "plugin", "name": "absent"}, "absent is not installed"),
    ],
)
def test_unusable_plugin_stops_the_start(installed, entry, words):
    with pytest.raises(PostlionError, match=words):
        Site(installed, entry)
