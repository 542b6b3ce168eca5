"""Generated mail in Maildirs, and the command line run on it."""

import json
import random
from pathlib import Path

from click.testing import CliRunner, Result

from postlion.cli.main import main

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def _vocabulary(seed: int) -> list[str]:
    chance = random.Random(seed)
    return ["".join(chance.choices(_SYLLABLES, k=3)) for _ in range(150)]


# Invented words, so that whatever a model knows of them it learned in the test.
HAM_WORDS, SPAM_WORDS, SHARED_WORDS, OTHER_WORDS = map(_vocabulary, range(4))


def mail(text: str, subject: str = "note", headers: str = "", kind: str = "plain") -> bytes:
    return (
        f"{headers}From: li@sender.test\nTo: wang@site.test\nSubject: {subject}\n"
        f"Content-Type: text/{kind}; charset=utf-8\n\n{text}\n"
    ).encode()


def words(vocabulary: list[str], seed: object, count: int = 30) -> str:
    chance = random.Random(str(seed))
    return " ".join(chance.choice(chance.choice([vocabulary, SHARED_WORDS])) for _ in range(count))


def ham(seed: object, **fields) -> bytes:
    return mail(words(HAM_WORDS, f"ham {seed}"), **fields)


def spam(seed: object, **fields) -> bytes:
    return mail(words(SPAM_WORDS, f"spam {seed}"), **fields)


def deliver(folder: Path, raw: bytes, flags: str = "S") -> Path:
    (folder / "cur").mkdir(parents=True, exist_ok=True)
    path = folder / "cur" / f"{len(list((folder / 'cur').iterdir())):05}.test:2,{flags}"
    path.write_bytes(raw)
    return path


def fill(maildir: Path, seeds: range, swapped: bool = False) -> Path:
    for seed in seeds:
        deliver(maildir, (spam if swapped else ham)(seed))
        deliver(maildir / ".Junk", (ham if swapped else spam)(seed))
    return maildir


class Operator:
    """Runs commands against one YAML file."""

    def __init__(self, folder: Path, config_name: str = "postlion.yaml", **settings) -> None:
        self.folder, self.state = folder, folder / "state"
        self.config_path = folder / config_name
        self.settings = {"state_dir": "state", "chain": ["gtube", "tsvm-nb", "disguise"]}
        self.configure(**settings)

    def configure(self, **settings) -> None:
        self.settings |= settings
        self.config_path.write_text(json.dumps(self.settings, default=str))

    def attempt(self, *arguments, stdin: bytes | None = None) -> Result:
        environment = {"POSTLION_CONFIG": str(self.config_path)}
        return CliRunner().invoke(
            main, list(map(str, arguments)), stdin, environment, catch_exceptions=False
        )

    def run(self, *arguments, stdin: bytes | None = None) -> str:
        result = self.attempt(*arguments, stdin=stdin)
        assert result.exit_code == 0, result.output
        return result.stdout

    def error(self, *arguments) -> str:
        result = self.attempt(*arguments)
        assert result.exit_code != 0, result.output
        return result.stderr

    def check(self, raw: bytes) -> dict:
        return json.loads(self.run("check", "--json", "-", stdin=raw))

    def held(self) -> list[dict]:
        return list(map(json.loads, self.run("quarantine", "list", "--json").splitlines()))

    def explained(self, name: str) -> list[dict]:
        """Empty until the history has it."""
        return list(map(json.loads, self.attempt("explain", "--json", name).stdout.splitlines()))

    def learn(self, label: str, raw: bytes, *options) -> str:
        return self.run("learn", f"--{label}", "-", *options, stdin=raw)
