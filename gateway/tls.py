"""STARTTLS (RFC 3207) on the two SMTP hops. A file that cannot be used is reported at the start."""

import asyncio
import ssl
from typing import NoReturn

from postlion import PostlionError
from postlion.gateway.settings import TlsSettings


def server_context(settings: TlsSettings) -> ssl.SSLContext | None:
    if settings.certificate is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.certificate, settings.key, _no_passphrase)
    except OSError as error:
        raise PostlionError(
            f"cannot use the certificate {settings.certificate}: {error.strerror}; "
            "tls.certificate and tls.key must be readable PEM files that belong together"
        ) from None
    return context


def client_context(settings: TlsSettings) -> ssl.SSLContext | None:
    if settings.next_hop == "none":
        return None
    if settings.next_hop == "encrypt":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context
    try:
        return ssl.create_default_context(cafile=settings.authorities)
    except OSError as error:
        raise PostlionError(
            f"cannot use {settings.authorities}: {error.strerror}; check tls.authorities"
        ) from None


async def start_tls(
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    context: ssl.SSLContext,
    timeout: float,
) -> None:
    # Whatever came ahead of the handshake would pass for protected text (RFC 3207 §6).
    await writer.drain()
    reader._buffer.clear()  # type: ignore[attr-defined]
    await writer.start_tls(context, ssl_handshake_timeout=timeout)


def _no_passphrase() -> NoReturn:
    """OpenSSL would otherwise wait for one at the terminal."""
    raise PostlionError("tls.key has a passphrase; remove it with `openssl pkey`")
