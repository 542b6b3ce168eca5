"""Who gets in, and what a request from elsewhere can do."""

import re
import subprocess
import sys
import time

import httpx2
import pytest
from starlette.routing import Route

from postlion.console.accounts import ATTEMPTS_OF_A_CLIENT, ATTEMPTS_ON_A_NAME
from support import PATIENCE, REPO, free_port
from support.console import NAME, PASSWORD, csrf_token, running_console
from support.desk import Desk, attempt, post
from support.gateway import POSTLION
from support.mailbox import spam

PUBLIC = ("/login", "/language/", "/release/")


def paths(desk: Desk, method: str) -> list[str]:
    routes = [r for r in desk.app.routes if isinstance(r, Route) and method in r.methods]
    return [re.sub(r"\{.*?\}", "1", route.path) for route in routes]


def is_logged_in(client) -> bool:
    return client.get("/").url.path == "/"


def failure_to_start(operator) -> str:
    command = [POSTLION, "console", "-c", operator.config_path]
    return subprocess.run(command, capture_output=True, text=True, timeout=3 * PATIENCE).stderr


def test_it_does_not_start_without_an_account(operator):
    operator.configure(console={"listen": f"127.0.0.1:{free_port()}"})
    assert "postlion console password NAME" in failure_to_start(operator)


def test_a_port_in_use_is_named(operator, sink):
    operator.configure(console={"listen": sink.address})
    operator.run("console", "password", NAME, stdin=PASSWORD.encode())
    assert f"cannot listen on {sink.address}" in failure_to_start(operator)


def test_accounts_are_made_listed_and_removed(operator):
    assert "10 or more" in operator.attempt("console", "password", "王", stdin=b"short\n").stderr
    operator.run("console", "password", "王", stdin=f"{PASSWORD}\n".encode())
    assert operator.run("console", "accounts") == "王\n"
    assert not any(PASSWORD.encode() in file.read_bytes() for file in operator.state.iterdir())
    assert "there is no account" in operator.error("console", "remove", "li")
    operator.run("console", "remove", "王")
    assert operator.run("console", "accounts") == ""


def test_every_page_and_form_needs_a_login(desk):
    stranger = desk.browser()
    for path in paths(desk, "GET"):
        assert path.startswith(PUBLIC) or stranger.get(path).url.path == "/login", path
    for path in paths(desk, "POST"):
        assert path.startswith(PUBLIC) or post(stranger, path).url.path == "/login", path


def test_every_form_needs_its_own_token(desk):
    held = desk.receive(spam(1), "wang@site.test").quarantine_id
    of_another_browser = csrf_token(desk.browser().get("/login").text)
    for path in [*paths(desk, "POST"), f"/quarantine/{held}/delete"]:
        for token in ("", "é", of_another_browser):
            form = {"csrf": token, "everybody": "yes", "name": NAME, "password": PASSWORD}
            assert desk.client.post(path, data=form).status_code == 403, path
    assert desk.site.quarantine.count() == 1


def test_a_guesser_is_stopped_even_by_another_console(desk_on_each_store, sink):
    desk = desk_on_each_store
    with Desk(desk.operator, sink) as other:
        for n in range(ATTEMPTS_OF_A_CLIENT):
            assert attempt(desk.browser(f"2001:db8::{n}"), NAME, "wrong\0").status_code == 401
        guesser = other.browser("2001:db8::99")
        assert attempt(guesser, NAME, PASSWORD).status_code == 429
        assert not is_logged_in(guesser)
        assert attempt(other.browser("192.0.2.1"), NAME, PASSWORD).url.path == "/"


def test_guesses_from_many_places_lock_the_name_for_a_while(desk, monkeypatch):
    for n in range(ATTEMPTS_ON_A_NAME):
        assert desk.site.accounts.log_in(NAME, "wrong", f"192.0.2.{n}", 1) is None
    assert attempt(desk.browser("198.51.100.1"), NAME, PASSWORD).status_code == 429
    later = time.time() + 16 * 60
    monkeypatch.setattr(time, "time", lambda: later)
    assert desk.site.accounts.log_in(NAME, PASSWORD, "198.51.100.1", 1)


@pytest.mark.parametrize("ending", ["logout", "password", "remove", "time"])
def test_a_copied_cookie_ends_with_its_login(desk, monkeypatch, ending):
    copy = desk.browser()
    copy.cookies.update(desk.client.cookies)
    assert is_logged_in(copy)
    if ending == "logout":
        desk.post("/logout")
    elif ending == "time":
        later = time.time() + 13 * 3600
        monkeypatch.setattr("postlion.console.accounts.time.time", lambda: later)
    else:
        desk.operator.run("console", ending, NAME, stdin=b"another password")
    assert not is_logged_in(copy)


@pytest.mark.parametrize(
    "back",
    ["//elsewhere.test", "/\\elsewhere.test", "/\t/elsewhere.test", "https://elsewhere.test"],
)
def test_no_redirect_leaves_the_site(desk, back):
    response = desk.client.get("/language/zh", params={"back": back}, follow_redirects=False)
    assert response.headers["location"] == "/"


def test_a_login_leads_back_to_the_page_that_was_wanted(desk):
    browser = desk.browser()
    back = browser.get("/history?q=x").url.params["back"]
    assert str(attempt(browser, NAME, PASSWORD, back=back).url).endswith("/history?q=x")


@pytest.mark.parametrize(("proxies", "client"), [([], "127.0.0.1"), (["127.0.0.1"], "192.0.2.7")])
def test_only_a_listed_proxy_may_name_the_visitor(operator, proxies, client):
    operator.configure(console={"listen": f"127.0.0.1:{free_port()}", "proxies": proxies})
    operator.run("console", "password", NAME, stdin=PASSWORD.encode())
    forwarded = {"X-Forwarded-For": "198.51.100.1, 192.0.2.7"}
    with running_console(operator.config_path) as url:
        attempt(httpx2.Client(base_url=url, headers=forwarded), NAME, "wrong")
    assert (
        f"login failed user='' client={client}\n" in (operator.folder / "console.log").read_text()
    )


def test_the_cookie_is_guarded(operator, sink):
    with Desk(operator, sink, url="https://console.test") as desk:
        cookie = desk.client.get("/login").headers["set-cookie"]
    assert {"httponly", "samesite=lax", "secure"} <= set(cookie.split("; "))


def test_a_stranger_cannot_send_a_large_form(desk):
    assert attempt(desk.browser(), NAME, "x" * 300_000).status_code == 413


def test_checking_mail_loads_no_web_library(operator):
    command = [sys.executable, "-X", "importtime", POSTLION, "check", "-c", operator.config_path]
    loaded = subprocess.run([*command, REPO / "samples/en-ham.eml"], capture_output=True).stderr
    assert b"postlion.console.settings" in loaded
    assert not re.search(rb"starlette|uvicorn|argon2|babel|nh3|itsdangerous", loaded)
