"""Generated runs of spam, in Chinese and English."""

import random
from email.message import EmailMessage
from pathlib import Path

PITCHES = {
    "invoices": (
        "尊敬的{name}：本公司长期代开各类增值税发票，点数优惠，可先验证后付款，"
        "全国各地均可办理，欢迎来电咨询{number}，详情请见{link} 祝生意兴隆。"
    ),
    "casino": (
        "尊敬的{name}：澳门线上娱乐城盛大开业，注册即送彩金{number}元，真人百家乐天天返水，"
        "提款秒到账，立即登录{link} 领取新人红包。"
    ),
    "parcel": (
        "Dear {name},\n\nWe tried to deliver your parcel {number} this morning, but nobody was at "
        "home to sign for it. Please confirm your address and settle the small handling charge at "
        "{link} within two days, or the courier will return it to the warehouse."
    ),
    "minutes": (
        "Hi {name},\n\nThanks for joining the planning meeting on Tuesday. I have put the minutes "
        "and the revised schedule for room {number} in the shared folder, so could you review them "
        "at {link} and send me your comments before we meet again next week?"
    ),
}
_NAMES = {True: ["Alice Wong", "Bob", "Dr. Okafor"], False: ["王先生", "李晓梅", "张经理"]}
TOPICS = {
    "贷款": "贷款 利息 抵押 额度 放款 征信 还款 分期 借钱 审批 担保 周转",
    "房产": "楼盘 户型 首付 学区 地铁 别墅 开盘 物业 现房 车位 花园 精装",
    "pills": "pills pharmacy dose tablets doctor generic relief capsules remedy herbal cure drugs",
}


def pitch(kind: str, seed: int) -> str:
    chance, template = random.Random(seed), PITCHES[kind]
    return template.format(
        name=chance.choice(_NAMES[template.isascii()]),
        number=chance.randrange(10**9),
        link=f"http://{kind}.example/{chance.randbytes(12).hex()}",
    )


def on_topic(topic: str, seed: int) -> str:
    """Texts of one topic share their words, and are no near-duplicates."""
    words = random.Random(seed).choices(TOPICS[topic].split(), k=9)
    return " ".join(words) if topic.isascii() else "，".join(words)


def mail(text: str, subject: str = "Notice", **headers: str) -> bytes:
    message = EmailMessage()
    for name, value in {"From": "a@sender.example", "Subject": subject, **headers}.items():
        message[name.replace("_", "-")] = value
    message.set_content(text)
    return message.as_bytes()


def write_run(folder: Path, kind: str, count: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for n in range(count):
        date = f"{n + 1} Mar 2026 10:00:00 +0000"
        raw = mail(pitch(kind, n), f"About {kind}", From=f"{kind}@sender.example", Date=date)
        (folder / f"{kind}-{n}.eml").write_bytes(raw)
