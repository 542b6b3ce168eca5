"""Find phone, QQ and WeChat contacts in normalised text, however their digits are written."""

import re
from typing import NamedTuple

_SPELLED = dict(
    zip(
        "零〇洞o一壹幺l二贰两三叁四肆五伍六陆七柒八捌九玖", "0000111122233445566778899", strict=True
    )
)
_AS_DIGITS = str.maketrans(_SPELLED)
_DIGIT = f"[0-9{''.join(_SPELLED)}]"
_FIRST_DIGIT = _DIGIT.replace("o", "").replace("l", "")
_NUMBER = re.compile(rf"{_FIRST_DIGIT}(?:[^\w\n:]{{0,3}}+{_DIGIT}){{5,24}}+")
_NOT_DIGIT = re.compile(r"\D")
_PHONE = re.compile(r"(?:0{0,2}86)?(1[3-9]\d{9})|([48]00\d{7})|(0[1-9]\d{8,10})")
_QQ_BEFORE = re.compile(r"(?:q\W{0,2}q|扣\W?扣|企鹅|[加+]\W?q|q群|q号)[^\n\d]{0,6}$")
_WECHAT = re.compile(
    # The first character stands alone, so that the search can skip to it.
    r"[微薇威徽维vw加+](?:(?<=[^w加+]) ?[信芯]|(?<=[薇威]) ?[心新]|(?<=w)e(?:chat|ixin)"
    r"|(?<=[vw])(?<![a-z].)\W?x|(?<=[加+])[微薇威v])"
    r"号?[\W是为]{0,4}+((?=[a-z_-]*+\d)[a-z0-9][a-z0-9_-]{4,19})"
)
_WECHAT_BEFORE = re.compile(r"(?:[微薇威徽v] ?信|[vw]x|[加+][微薇v])[^\n\d]{0,4}$")
_PLAINLY_WRITTEN = re.compile(r"\d+(?:[-) ]{1,2}\d{2,}){0,4}")


class Contact(NamedTuple):
    kind: str  # phone, qq or wechat
    value: str
    is_disguised: bool


def find_contacts(text: str) -> list[Contact]:
    contacts = []
    for match in _NUMBER.finditer(text):
        written = (
            match[0].rstrip("ol") if text[match.end() : match.end() + 1].isalpha() else match[0]
        )
        digits = _NOT_DIGIT.sub("", written.translate(_AS_DIGITS))
        before = text[max(0, match.start() - 12) : match.start()]
        if _QQ_BEFORE.search(before) and len(digits) <= 12:
            kind = "qq"
        elif _WECHAT_BEFORE.search(before):
            kind = "wechat"
        elif _PHONE.fullmatch(digits):
            kind = "phone"
        else:
            continue
        contacts.append(Contact(kind, digits, not _PLAINLY_WRITTEN.fullmatch(written)))
    contacts += (
        Contact("wechat", name, False) for name in _WECHAT.findall(text) if name[0].isalpha()
    )
    return list(dict.fromkeys(contacts))
