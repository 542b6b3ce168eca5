"""The next hop that the settings name."""

from pathlib import Path

from postlion.gateway.maildir import Maildir
from postlion.gateway.next_hop import NextHop
from postlion.gateway.relay import Relay
from postlion.gateway.settings import GatewaySettings
from postlion.gateway.tls import client_context


def open_next_hop(settings: GatewaySettings, hostname: str) -> NextHop:
    if isinstance(settings.next_hop, Path):
        return Maildir(settings.next_hop)
    tls = client_context(settings.tls)
    return Relay(settings.next_hop, hostname, settings.next_hop_timeout, tls)
