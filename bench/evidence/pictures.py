"""Mail drawn as pictures and QR codes, judged by the starter model with and without `images`.

python bench/evidence/pictures.py CORPORA engines   RapidOCR beside Tesseract, on `train` texts
python bench/evidence/pictures.py CORPORA spam      how much of what is caught as text still is
python bench/evidence/pictures.py CORPORA ham       short ham with logos, photos and screenshots

Needs Debian's fonts-wqy-microhei, and for `engines`, tesseract-ocr and tesseract-ocr-chi-sim.
"""

import asyncio
import io
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from difflib import SequenceMatcher
from email.message import EmailMessage
from pathlib import Path

import zxingcpp
from PIL import Image, ImageDraw, ImageFont
from sklearn.datasets import load_sample_images

sys.path.append(str(Path(__file__).parents[1]))
from corpora import row

from postlion.filters.chain import Chain
from postlion.filters.payload.picture_reader import PictureReader
from postlion.filters.settings import ChainSettings
from postlion.filters.verdict import Action
from postlion.mail.envelope import Envelope
from postlion.mail.folders import Role
from postlion.mail.mailboxes import list_mail
from postlion.mail.message import Message

FONT = "/usr/share/fonts/truetype/wqy/wqy-microhei.ttc"
# Each set has a covering line, because the starter tags mail with no words whatever it carries.
SETS = {"zh-sms": "见图。", "enron": "See the picture."}
TEXTS, CHARACTERS, WIDTH = 40, 200, 560
COLOURS = [("black", "white"), ("yellow", "darkred"), ("navy", "lightblue"), ("red", "ivory")]
BRANDS = ["Northwind", "星河科技", "ACME Ltd", "远山物流有限公司", "Blue Lake University"]

chance = random.Random(0)


def texts(maildir: Path, is_spam: bool):
    stored = [m for m in list_mail(maildir) if (m.role is Role.SPAM) == is_spam]
    stored.sort(key=lambda mail: mail.path)
    for mail in chance.sample(stored, len(stored)):
        if text := " ".join(Message(mail.read()).text.split())[:CHARACTERS]:
            yield text


def jpeg(picture: Image.Image) -> bytes:
    picture.convert("RGB").save(buffer := io.BytesIO(), "JPEG", quality=70)
    return buffer.getvalue()


def poster(text: str) -> bytes:
    """In a random size and colours, and slightly askew."""
    font, lines = ImageFont.truetype(FONT, chance.randint(16, 26)), [""]
    for piece in (f"{word} " for word in text.split()) if text.isascii() else text:
        if font.getlength(lines[-1] + piece) > WIDTH - 40:
            lines.append("")
        lines[-1] += piece
    ink, paper = chance.choice(COLOURS)
    picture = Image.new("RGB", (WIDTH, 40 + len(lines) * (font.size + 10)), paper)
    ImageDraw.Draw(picture).text((20, 20), "\n".join(lines), ink, font, spacing=10)
    return jpeg(picture.rotate(chance.uniform(-1, 1), Image.Resampling.BICUBIC, fillcolor=paper))


def qr_code(text: str) -> bytes:
    code = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode)
    return jpeg(Image.fromarray(code.to_image(scale=4)))


def logo() -> bytes:
    ink, paper = chance.choice(COLOURS)
    draw = ImageDraw.Draw(picture := Image.new("RGB", (400, 80), paper))
    draw.regular_polygon((40, 40, 28), chance.randint(3, 8), fill=ink)
    draw.text((80, 24), chance.choice(BRANDS), ink, ImageFont.truetype(FONT, 28))
    return jpeg(picture)


def photo() -> bytes:
    left, top = chance.randrange(200), chance.randrange(120)
    whole = Image.fromarray(chance.choice(load_sample_images().images))
    return jpeg(whole.crop((left, top, left + 440, top + 300)))


def mail(body: str, *pictures: bytes) -> bytes:
    message = EmailMessage()
    message["From"], message["To"] = "li@example.org", "wang@example.com"
    message.set_content(body)
    for picture in pictures:
        message.add_attachment(picture, "image", "jpeg", disposition="inline")
    return message.as_bytes()


def tagger(*filters: object):
    with tempfile.TemporaryDirectory() as empty:
        chain = [*filters, "tsvm-nb", "disguise"]
        judge = Chain(ChainSettings(state_dir=empty, chain=chain, filter_timeout=60))
    judge.warm_up()
    return lambda raw: asyncio.run(judge.judge(Envelope(), raw)).action is not Action.ACCEPT


def take(source, count: int = TEXTS) -> list[str]:
    return [text for text, _ in zip(source, range(count), strict=False)]


def engines(corpora: Path) -> None:
    reader = PictureReader(16_000_000)

    def rapidocr(data: bytes) -> str:
        return reader.text(reader.open(data), math.inf)

    def tesseract(data: bytes) -> str:
        command = ["tesseract", "-", "-", "-l", "chi_sim+eng", "--psm", "6"]
        environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
        done = subprocess.run(command, input=data, env=environment, capture_output=True, check=True)
        return done.stdout.decode()

    row("Set", "Engine", "Characters matching", "CPU seconds each")
    for name in SETS:
        drawn = [(text, poster(text)) for text in take(texts(corpora / name / "train", True), 15)]
        for engine in (rapidocr, tesseract):
            start = sum(os.times()[:4])
            pairs = [("".join(text.split()), "".join(engine(data).split())) for text, data in drawn]
            seconds = (sum(os.times()[:4]) - start) / len(drawn)
            match = sum(SequenceMatcher(None, *pair, False).ratio() for pair in pairs) / len(drawn)
            row(name, engine.__name__, f"{match:.1%}", f"{seconds:.2f}")


def spam(corpora: Path) -> None:
    without, reading = tagger(), tagger({"filter": "images", "seconds": 30})
    row("Set", "Drawn as", "Caught as text", "Without `images`", "With it", "CPU seconds each")
    for name in SETS:
        caught = take(text for text in texts(corpora / name / "test", True) if without(mail(text)))
        for draw in (poster, qr_code):
            drawn, start = [mail(SETS[name], draw(text)) for text in caught], time.process_time()
            counts = sum(map(without, drawn)), sum(map(reading, drawn))
            seconds = (time.process_time() - start) / len(drawn)
            row(name, draw.__name__, len(drawn), *counts, f"{seconds:.2f}")


def ham(corpora: Path) -> None:
    without, reading = tagger(), tagger({"filter": "images", "seconds": 30})
    row("Set", "Pictures", "Messages", "Tagged without `images`", "With it")
    for name in SETS:
        bodies = take(texts(corpora / name / "test", False))
        kinds = {
            "a logo and a photo": [mail(body, logo(), photo()) for body in bodies],
            "its own text, as a screenshot": [mail(SETS[name], poster(body)) for body in bodies],
        }
        for kind, sent in kinds.items():
            row(name, kind, len(sent), sum(map(without, sent)), sum(map(reading, sent)))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (engines, spam, ham)}
    if len(sys.argv) != 3 or sys.argv[2] not in tables:
        sys.exit(__doc__)
    tables[sys.argv[2]](Path(sys.argv[1]))
