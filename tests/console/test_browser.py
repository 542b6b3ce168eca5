"""A real gateway, the installed console, and Chromium."""

import email
import email.policy
import re
import subprocess
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import Page, expect

from postlion.console.preview import FRAME_POLICY
from postlion.filters.gtube import GTUBE
from support import PATIENCE, REPO, free_port, sample, wait_for
from support.console import NAME, PASSWORD, chromium, log_in, running_console
from support.gateway import POSTLION, Gateway
from support.mailbox import Operator, mail
from support.sink import Sink

expect.set_options(timeout=PATIENCE * 1000)


@dataclass
class Site:
    gateway: Gateway
    operator: Operator
    sink: Sink
    url: str

    def run(self, *arguments) -> str:
        """In a process of its own, since Playwright has this one's event loop."""
        command = [POSTLION, *arguments, "-c", self.gateway.config_path]
        return subprocess.check_output(command, text=True)

    def hold(self, raw: bytes) -> str:
        """Return the path of its page."""
        assert self.gateway.send(raw.replace(b"\n", b"\r\n")) == 250
        return f"/quarantine/{self.operator.held()[0]['id']}"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    address = f"127.0.0.1:{free_port()}"
    with Sink() as sink:
        gateway = Gateway(
            tmp_path_factory.mktemp("console"),
            next_hop=sink.address,
            thresholds={"quarantine": 100, "reject": None},
            history={"body_days": 1},
            console={"listen": address, "url": f"http://{address}"},
        )
        operator = gateway.operator()
        operator.run("console", "password", NAME, stdin=PASSWORD.encode())
        with gateway, running_console(gateway.config_path) as url:
            yield Site(gateway, operator, sink, url)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(site, browser):
    with browser.new_context(base_url=site.url, locale="en") as context:
        opened = context.new_page()
        log_in(opened)
        yield opened


@pytest.fixture
def tracker():
    """Stands for a spammer's web server. Yields its address and the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def hostile_html(url: str) -> str:
    return f"""<meta http-equiv="refresh" content="0;url={url}/refresh"><base href="{url}/">
<link rel="stylesheet" href="{url}/sheet"><style>@import url({url}/import);</style>
<body background="{url}/background" onload="document.title='ran'">
<p style="color:rgb(1,2,3);background-image:url({url}/css)">Dear customer {GTUBE}</p>
<img src="{url}/pixel" onerror="document.title='ran'"><svg><image href="{url}/svg"/></svg>
<script>document.title='ran'</script><script src="{url}/script"></script>
<iframe src="{url}/frame"></iframe><object data="{url}/object"></object>
<video poster="{url}/poster"></video><form action="{url}/form"><input type="password"></form>
<a href="{url}/link">Click</a>"""


def test_a_mistake_is_found_explained_and_corrected(site, page: Page):
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    site.gateway.send(sample("zh-spam"))
    assert site.sink.next_message().header("X-Spam-Flag") == ["YES"]
    wait_for(lambda: site.operator.explained("li@sender.test"))
    page.reload()
    expect(page.locator("#traffic rect.tag")).to_be_visible()
    page.get_by_role("link", name="History").click()
    page.get_by_role("searchbox").fill("发票")
    page.get_by_role("button", name="Search").click()
    page.get_by_role("link", name="发票").click()
    expect(page.locator("#message mark.spam").first).to_be_visible()
    page.get_by_role("link", name="中文").click()
    page.get_by_role("button", name="正常邮件").click()
    expect(page.get_by_role("status")).to_have_text("已作为正常邮件学习。")
    assert ": accept," in site.run("check", REPO / "samples/zh-spam.eml")

    page.set_viewport_size({"width": 390, "height": 800})
    for path in (page.url, "/", "/history", "/review", "/quarantine", "/models", "/check"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path
    assert complaints == []  # Chromium reports whatever the page's own policy has blocked.


def test_hostile_mail_runs_nothing_and_loads_nothing(site, page: Page, tracker):
    url, asked = tracker
    subject = f'</title>"><img src={url}/subject onerror=alert(1)>'
    path = site.hold(mail(hostile_html(url), subject, kind="html"))
    page.goto("/quarantine")
    page.get_by_role("link", name=subject).click()
    expect(page.locator("#message h2")).to_have_text(subject)
    page.click("#layout summary")
    frame = page.frame_locator("iframe")
    expect(frame.locator("p")).to_have_css("color", "rgb(1, 2, 3)")
    frame.get_by_text("Click").click()
    assert frame.locator("script, img, iframe, object, form, input, meta, [href]").count() == 0
    page.goto(f"{path}/html")
    assert page.title() == ""
    page.goto(f"{url}/end")  # Shows that a request would have been seen.
    assert set(asked) - {"/favicon.ico"} == {"/end"}


def test_the_policy_alone_would_stop_it(page: Page, tracker):
    url, asked = tracker
    body = hostile_html(url)
    headers = {"Content-Security-Policy": FRAME_POLICY, "Content-Type": "text/html"}
    page.route("/uncleaned", lambda route: route.fulfill(body=body, headers=headers))
    page.goto("/uncleaned")
    expect(page.locator("p")).to_contain_text("Dear customer")
    assert (page.title(), asked) == ("", [])


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [("gb2312", "gb18030", "朱镕基的会议"), ("big5", "big5", "會議通知")],
)
def test_legacy_charsets_display_properly(site, page: Page, label, codec, text):
    head = f"Subject: {text}{text}\nContent-Type: text/html; charset={label}\n\n"
    page.goto(site.hold(f"{head}<p>{text}</p>{GTUBE}\n".encode(codec)))
    expect(page.locator("#message > pre")).to_contain_text(text)
    expect(page.locator("#message h2")).to_have_text(text * 2)
    page.click("#layout summary")
    expect(page.frame_locator("iframe").locator("p")).to_have_text(text)


def test_a_recipient_releases_from_the_digest(site, browser):
    site.hold(mail(GTUBE, "the tender"))
    site.run("digest")
    digest = email.message_from_bytes(site.sink.next_message().data, policy=email.policy.default)
    with browser.new_context() as context:
        page = context.new_page()
        page.set_content(digest.get_body(["html"]).get_content())
        page.get_by_role("row", name="the tender").get_by_role("link").click()
        expect(page).to_have_url(re.compile("/release/"))
        assert site.sink.messages.empty()
        page.get_by_role("button").click()
        expect(page.locator("h1")).to_have_text("The message is on its way")
    assert site.sink.next_message().header("Subject") == ["the tender"]
