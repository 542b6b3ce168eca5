"""The installed `postlion console` as a process of its own, and Chromium to look at it."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from support import PATIENCE, require_program, wait_for
from support.gateway import POSTLION

NAME, PASSWORD = "admin", "a test's own password"


@contextmanager
def running_console(config_path: Path) -> Iterator[str]:
    """Yields its address. The settings must name a free port, and the account must exist."""
    log = config_path.with_name("console.log")
    with log.open("w") as file:
        process = subprocess.Popen([POSTLION, "console", "-c", config_path], stderr=file)
    try:
        wait_for(lambda: "ready:" in log.read_text() or process.poll() is not None, log.read_text)
        assert process.poll() is None, log.read_text()
        yield re.search(r"ready: (\S+)", log.read_text())[1]
    finally:
        process.terminate()
        process.wait(PATIENCE)
    assert "Traceback" not in log.read_text(), log.read_text()


@contextmanager
def chromium() -> Iterator[Browser]:
    program = require_program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        yield browser
        browser.close()


def log_in(page: Page) -> None:
    page.goto("/login")
    page.fill("[name=name]", NAME)
    page.fill("[name=password]", PASSWORD)
    page.click("button")
    page.wait_for_url("/")


def csrf_token(html: str) -> str:
    return re.search(r'name="csrf" value="([^"]+)"', html)[1]
