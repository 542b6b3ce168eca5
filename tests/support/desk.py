"""The console in this process, with a client that fills in its forms."""

import time

from selectolax.lexbor import LexborHTMLParser
from starlette.testclient import TestClient

from postlion.cli.config import load_config
from postlion.console.app import create_app
from postlion.console.site import Site
from postlion.gateway.outcome import Outcome, to_record
from postlion.store.records import Record
from support.console import NAME, PASSWORD, csrf_token
from support.mailbox import Operator
from support.sink import Sink
from support.store import envelope


class Desk:
    def __init__(self, operator: Operator, sink: Sink, **console) -> None:
        self.operator = operator
        operator.configure(next_hop=sink.address, console={"url": "http://console.test", **console})
        self.site = Site(load_config(operator.config_path))
        self.site.accounts.set_password(NAME, PASSWORD)
        self.app = create_app(self.site)
        self.client = self.browser()

    def __enter__(self) -> "Desk":
        return self

    def __exit__(self, *_) -> None:
        self.site.database._engine.dispose()

    def browser(self, address: str = "127.0.0.1") -> TestClient:
        """One with no cookies yet."""
        return TestClient(self.app, self.site.settings.console.url, client=(address, 1))

    def log_in(self) -> "Desk":
        assert attempt(self.client, NAME, PASSWORD).url.path == "/"
        return self

    def post(self, path: str, files=None, **fields):
        return post(self.client, path, files, **fields)

    def texts(self, path: str, selector: str) -> list[str]:
        response = self.client.get(path)
        assert response.status_code == 200, response.text
        return texts(response, selector)

    def receive(self, raw: bytes, *held_for: str, keep: bool = True, age: float = 0) -> Record:
        """Score and record a message as a gateway would. With recipients, it is quarantined."""
        verdict, message = self.site.judge(raw), self.site.read(raw)
        outcome = Outcome("smtp", envelope(*held_for), len(raw), verdict)
        outcome.time_ns, outcome.subject = time.time_ns() - int(age * 1e9), message.subject
        outcome.author = message.header(b"from")
        record = to_record(outcome, verdict)
        if held_for:
            held_id = self.site.quarantine.hold(record, outcome.envelope, message.identity, raw)
            record = record._replace(action="quarantine", quarantine_id=held_id)
        self.site.history.add([record], {record.id: raw} if keep and not held_for else None)
        return record


def post(client: TestClient, path: str, files=None, **fields):
    return client.post(
        path, data={"csrf": csrf_token(client.get("/login").text), **fields}, files=files
    )


def attempt(client: TestClient, name: str, password: str, **fields):
    return post(client, "/login", name=name, password=password, **fields)


def texts(response, selector: str) -> list[str]:
    return [node.text().strip() for node in LexborHTMLParser(response.text).css(selector)]
