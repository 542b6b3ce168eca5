"""Templates in English and in Chinese. The catalogue is compiled on loading: there is no build."""

import io
import time
from functools import cache
from gettext import GNUTranslations, NullTranslations
from importlib.resources import files
from typing import get_args

from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from postlion.console.marking import marked
from postlion.console.settings import Language

LANGUAGES: tuple[Language, ...] = get_args(Language)
# Overrides and isolates, with which a subject could reverse the text around it.
_TURNING = dict.fromkeys([*range(0x202A, 0x202F), *range(0x2066, 0x206A)], "\ufffd")


@cache
def translations(language: Language) -> NullTranslations:
    if language == "en":
        return NullTranslations()
    compiled = io.BytesIO()
    write_mo(compiled, read_po(io.BytesIO((files(__package__) / f"{language}.po").read_bytes())))
    compiled.seek(0)
    return GNUTranslations(compiled)


def preferred(accept_language: str) -> Language:
    """Browsers list their languages best first."""
    wanted = (entry.strip().lower()[:2] for entry in accept_language.split(","))
    return next((known for code in wanted for known in LANGUAGES if code == known), "en")


@cache
def _environment(language: Language) -> Environment:
    environment = Environment(
        loader=PackageLoader("postlion.console"),
        autoescape=select_autoescape(disabled_extensions=["txt"], default=True),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.i18n"],
    )
    environment.install_gettext_translations(translations(language), newstyle=True)  # type: ignore[attr-defined]
    environment.globals["language"] = language
    environment.filters |= {
        "count": "{:,}".format,
        "points": lambda points: f"{points:+.1f}".replace("-", "−"),
        "time": lambda at, form="%Y-%m-%d %H:%M": time.strftime(form, time.localtime(at)),
        "marked": marked,
    }
    return environment


def render(language: Language, template: str, /, **values: object) -> str:
    page = _environment(language).get_template(template).render(values)
    return page.translate(_TURNING).encode(errors="replace").decode()
