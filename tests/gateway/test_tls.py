"""STARTTLS on both hops. One gateway serves as the other's next hop."""

import smtplib
import ssl
import subprocess
from contextlib import suppress

import pytest

from support import require_program, sample, wait_for
from support.gateway import Gateway, connect, transact
from support.postfix import Postfix


@pytest.fixture(scope="module")
def keys(tmp_path_factory) -> dict[str, str]:
    folder = tmp_path_factory.mktemp("tls")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out chain"
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([require_program("openssl"), *request.split(), *names], cwd=folder, check=True)
    return {"certificate": str(folder / "chain"), "key": str(folder / "key")}


def test_the_proxy_takes_mail_only_after_starttls_if_asked(start_gateway, sink, keys):
    gateway, raw = start_gateway(tls=keys | {"required": True}), sample("zh-ham") * 500
    context = ssl.create_default_context(cafile=keys["certificate"])
    with gateway.connect() as smtp:
        assert smtp.mail("li@sender.test")[0] == smtp.rcpt("wang@site.test")[0] == 451
        smtp.docmd("XFORWARD", "ADDR=192.0.2.1")
        smtp.starttls(context=context)
        assert smtp.mail("li@sender.test")[0] == 503
        smtp.ehlo()
        assert not smtp.has_extn("starttls")
        assert transact(smtp, raw) == 250
    assert sink.next_message().data.endswith(raw)
    assert "192.0.2.1" not in gateway.log()

    with gateway.connect() as smtp:  # A command sent along in the clear is not obeyed.
        smtp.send(b"STARTTLS\r\nEHLO injected\r\n")
        assert smtp.getreply()[0] == 220
        smtp.sock, smtp.file = context.wrap_socket(smtp.sock, server_hostname="127.0.0.1"), None
        assert smtp.mail("li@sender.test")[0] == 503

    for ending in (b"no handshake\r\n", b""):
        with suppress(smtplib.SMTPException), gateway.connect() as smtp:
            smtp.docmd("STARTTLS")
            smtp.send(ending)
            smtp.close()
    wait_for(lambda: gateway.log().count("handshake failed") == 2, gateway.log)
    assert gateway.stop() == 0
    assert "Traceback" not in gateway.log()


def test_the_next_hop_must_offer_what_is_asked(start_gateway, sink, keys):
    hop = f"127.0.0.1:{start_gateway(tls=keys | {'required': True}).port}"
    gateway = start_gateway()
    trusting = {"next_hop": "verify", "authorities": keys["certificate"]}
    for next_hop, tls, cause in [
        (sink.address, {"next_hop": "encrypt"}, "does not offer STARTTLS"),
        (hop, {"next_hop": "verify"}, "certificate verify failed"),
        (hop.replace("127.0.0.1", "localhost"), trusting, "Hostname mismatch"),
        (hop, {"next_hop": "encrypt"}, ""),
        (hop, trusting, ""),
    ]:
        gateway.reload(next_hop=next_hop, tls=tls)
        wait_for(lambda: len(gateway.workers()) == 1)
        assert gateway.send(sample("en-ham")) == (451 if cause else 250)
        assert cause in gateway.log()
    assert sink.messages.qsize() == 2
    assert "Traceback" not in gateway.log()

    gateway.reload(tls=keys | {"key": keys["certificate"]})
    assert "reload failed, the old settings stay: cannot use the certificate" in gateway.log()


def test_postfix_uses_tls_on_both_hops_as_the_manual_says(tmp_path, sink, keys):
    gateway = Gateway(tmp_path)
    postfix = Postfix("after-queue", sink.port, gateway.port, gateway.milter_port)
    way_back = f"127.0.0.1:{postfix.return_port}"
    tls = keys | {"required": True, "next_hop": "verify", "authorities": keys["certificate"]}
    gateway.configure(next_hop=way_back, tls=tls)
    overrides = [
        "postlion/unix/smtp_tls_security_level=encrypt",
        f"{way_back}/inet/smtpd_tls_security_level=encrypt",
        f"{way_back}/inet/smtpd_tls_cert_file={keys['certificate']}",
        f"{way_back}/inet/smtpd_tls_key_file={keys['key']}",
    ]
    postfix.run("postconf", "-P", *overrides)
    with gateway, postfix:
        with connect(postfix.port, "127.0.0.9") as smtp:
            assert transact(smtp, sample("en-ham")) == 250
        wait_for(sink.messages.qsize, lambda: postfix.log() + gateway.log())
    assert "client=127.0.0.9" in gateway.log()
