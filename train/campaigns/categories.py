"""Read a file of categories and texts, as typed or as a spreadsheet saves it."""

import codecs
import csv
import io
import re
from collections import Counter
from pathlib import Path

from postlion import PostlionError
from postlion.mail.charsets import decode_text
from postlion.mail.normalise import normalise
from postlion.train.campaigns.specimens import Specimen

Row = tuple[int, list[str]]  # The line that it ends on, and its cells.

_CATEGORY_HEADING = re.compile(r"category|label|class|type|kind|类别|分类|类型|标签")
_TEXT_HEADING = re.compile(r"text|message|content|body|sms|文本|(?:短信|邮件)?(?:内容|正文)|短信")
_DELIMITERS = "\t,;"
_HEADER_WITHIN = 10  # Rows. A title may stand above it.
_MOSTLY = 0.8  # With more categories a row than this, that column holds texts or row numbers.
_LONGEST_CELL = 10_000_000


def read_categories(path: Path) -> list[Specimen]:
    rows = _rows(path)
    header, category_at, text_at = _find_header(rows)
    specimens, spellings = [], dict[str, str]()
    for line, cells in rows[header + 1 :]:
        category = "".join(cells[category_at : category_at + 1]).strip()
        text = " ".join(cells[text_at]).strip()
        if not (category and text):
            raise PostlionError(
                f"{path}, line {line}: there is no {'text' if category else 'category'}; "
                "each row needs a category, then a tab or a comma, then the text"
            )
        category = spellings.setdefault(normalise(category).text.rstrip(".。"), category)
        specimens.append(Specimen.of_text(normalise(text).text, category))
    if not specimens:
        raise PostlionError(f"{path} holds no rows of a category and a text")
    if len(spellings) > max(len(specimens) * _MOSTLY, 2):
        raise PostlionError(
            f"{path}: its {len(specimens):,} rows have {len(spellings):,} categories; put the "
            "category first and the text second, or head their columns `category` and `text`"
        )
    return specimens


def _rows(path: Path) -> list[Row]:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise PostlionError(f"cannot read {path}: {error.strerror}") from error
    label = b"utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else b""
    text = decode_text(data, label).removeprefix("\ufeff")
    if "\0" in text:
        raise PostlionError(f"{path} is not text; save the sheet as CSV in UTF-8")
    # A category holds no delimiter, so the true one comes first in most lines.
    firsts = Counter(re.findall(rf"^[^\n{_DELIMITERS}]*([{_DELIMITERS}])", text, re.M))
    delimiter = max(_DELIMITERS, key=firsts.__getitem__)
    if 2 * len(re.findall(r"^.*\t", text, re.M)) > len(re.findall(r"^.*\S", text, re.M)):
        delimiter = "\t"
    csv.field_size_limit(_LONGEST_CELL)
    lines = io.StringIO(text, newline=None).readlines()
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    try:
        rows = [(reader.line_num, cells) for cells in reader]
        is_typed = delimiter == "\t" and any("\t" in cell for _, row in rows for cell in row)
    except csv.Error as error:
        if delimiter != "\t":
            raise PostlionError(f"{path}, line {reader.line_num}: bad quoting: {error}") from error
        is_typed = True
    if is_typed:  # Its quotation marks are then part of the text.
        rows = [(number, line.split("\t")) for number, line in enumerate(lines, 1)]
    used = {at for _, cells in rows for at, cell in enumerate(cells) if cell.strip()}
    rows = [(line, [cell for at, cell in enumerate(cells) if at in used]) for line, cells in rows]
    return [(line, cells) for line, cells in rows if "".join(cells).strip()]


def _find_header(rows: list[Row]) -> tuple[int, int, slice]:
    """The header's row, or -1; the category's column; and the text's columns."""
    for place, (_, cells) in enumerate(rows[:_HEADER_WITHIN]):
        headings = [normalise(cell).text.strip() for cell in cells]
        category, text = (
            next((at for at, heading in enumerate(headings) if pattern.fullmatch(heading)), None)
            for pattern in (_CATEGORY_HEADING, _TEXT_HEADING)
        )
        if category is not None and text is not None:
            return place, category, slice(text, text + 1 if text < len(cells) - 1 else None)
    # Other headings give themselves away as the only category that never recurs.
    counts = Counter(cells[0] for _, cells in rows)
    is_headed = bool(rows) and [name for name, n in counts.items() if n == 1] == rows[0][1][:1]
    return (0 if is_headed and len(rows) > 1 else -1), 0, slice(1, None)
