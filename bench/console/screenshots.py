"""Picture every page of the console, in both languages. docs/console.png is one of these.

python bench/console/screenshots.py FOLDER
"""

import sys
import tempfile
from pathlib import Path

from demo import demo_site

from postlion.mail.message import Message
from postlion.store.database import Database
from postlion.store.history import History
from postlion.store.quarantine import Quarantine
from support import sample
from support.console import chromium, log_in, running_console


def main(pictures: Path, folder: Path) -> None:
    operator, config, scored = demo_site(folder)
    database, records = Database(config), []
    for record, envelope, raw in scored:
        if record.action == "quarantine":
            held_id = Quarantine(database).hold(record, envelope, Message(raw).identity, raw)
            record = record._replace(quarantine_id=held_id)
        records.append(record)
    History(database).add(records, {record.id: raw for record, _, raw in scored})
    chinese_spam = (r for r in records if r.action != "accept" and not r.subject.isascii())
    paths = {
        name: f"/{name}" for name in ("history", "review", "quarantine", "models", "campaigns")
    }
    paths |= {"overview": "/", "verdict": f"/history/{max(chinese_spam, key=lambda r: r.size).id}"}

    with running_console(operator.config_path) as url, chromium() as browser:
        for language in ("en", "zh"):
            size = {"width": 1280, "height": 880}
            page = browser.new_page(base_url=url, locale=language, viewport=size)
            page.goto("/")
            page.screenshot(path=pictures / f"login-{language}.png")
            log_in(page)
            for name, path in paths.items():
                page.goto(path)
                page.wait_for_selector("main > header .badge[role=status]", state="detached")
                page.screenshot(path=pictures / f"{name}-{language}.png")
            page.goto("/check")
            page.fill("textarea", sample(f"{language}-spam").decode())
            page.click("button.primary")
            page.wait_for_selector("#reasons")
            page.screenshot(path=pictures / f"check-{language}.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
