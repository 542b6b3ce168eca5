"""Starting, reloading, losing workers and stopping."""

import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

from support import PATIENCE, free_port, is_listening, sample, wait_for
from support.gateway import POSTLION, connect, transact
from support.milter import MilterClient, packet, transaction

HAM, GTUBE = sample("en-ham"), sample("gtube")


def test_reload_applies_new_settings_and_keeps_open_connections(start_gateway):
    gateway = start_gateway(mode="before-queue")
    old_workers = gateway.workers()
    with gateway.connect() as smtp, MilterClient(gateway.milter_port) as milter:
        gateway.reload(thresholds={"reject": None}, workers=2)
        assert gateway.send(GTUBE) == 250
        assert transact(smtp, HAM) == 250
        assert milter.send(HAM)[0] == b"c"
    wait_for(lambda: not gateway.workers() & old_workers)
    assert len(gateway.workers()) == 2


def test_a_cached_connection_does_not_keep_the_old_settings(start_gateway):
    gateway = start_gateway()
    smtp = gateway.connect()
    assert smtp.rset()[0] == 250
    gateway.reload()
    wait_for(lambda: smtp.rset()[0] == 421)


def test_no_connection_is_refused_during_reloads(start_gateway, sink):
    gateway = start_gateway(workers=2)
    codes = []
    with ThreadPoolExecutor(1) as pool:
        reloads = pool.submit(lambda: [gateway.reload() for _ in range(3)])
        while not reloads.done():
            codes.append(gateway.send(HAM))
    reloads.result()
    assert set(codes) == {250}
    assert sink.messages.qsize() == len(codes)


def test_failed_reload_leaves_the_old_settings(start_gateway, sink):
    gateway = start_gateway(mode="before-queue")
    gateway.reload(mode="after-queue", listen={"smtp": sink.address}, next_hop="maildir:box")
    assert "cannot listen" in gateway.log()
    gateway.reload(wokers=2)
    assert "did you mean workers?" in gateway.log()
    os.kill(gateway.workers().pop(), signal.SIGKILL)
    assert gateway.send(GTUBE) == 550  # From the dead worker's replacement.
    assert "died (signal 9); replacing it" in gateway.log()


def test_reload_moves_listeners(start_gateway):
    gateway, port = start_gateway(), free_port()
    gateway.reload(listen={"smtp": f"127.0.0.1:{port}"})
    with connect(port) as smtp:
        assert transact(smtp, HAM) == 250
    wait_for(lambda: not is_listening(gateway.port) and not is_listening(gateway.milter_port))


def test_sigterm_finishes_messages_in_hand_and_dismisses_idle_clients(start_gateway, sink):
    gateway = start_gateway()
    busy, idle = gateway.connect(), gateway.connect()
    with MilterClient(gateway.milter_port) as milter:
        milter.socket.sendall(transaction(HAM).removesuffix(packet(b"E")))
        busy.mail("li@sender.test")
        busy.rcpt("wang@site.test")
        gateway.process.terminate()
        assert idle.getreply()[0] == 421
        assert not is_listening(gateway.port)
        assert busy.data(HAM)[0] == 250
        milter.socket.sendall(packet(b"E"))
        assert milter.answer()[0] == b"c"
        assert gateway.process.wait(PATIENCE) == 0
    assert sink.next_message().data.endswith(HAM)


def test_stalled_client_cannot_keep_it_from_stopping(start_gateway):
    gateway = start_gateway(stop_timeout=0.1)
    smtp = gateway.connect()
    smtp.mail("li@sender.test")
    assert gateway.stop() == 0
    assert "Traceback" not in gateway.log()


def test_killed_supervisor_frees_its_port_and_its_socket_file(start_gateway):
    port = free_port()
    gateway = start_gateway(listen={"smtp": f"127.0.0.1:{port}", "milter": "unix:m"}, workers=2)
    gateway.process.kill()
    wait_for(lambda: not is_listening(port))
    gateway.start().reload()
    with MilterClient(gateway.folder / "m") as milter:
        assert milter.send(HAM)[0] == b"c"
    assert gateway.stop() == 0
    assert not (gateway.folder / "m").exists()


def test_busy_port_is_explained(start_gateway):
    command = [POSTLION, "serve", "-c", start_gateway().config_path]
    second = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert second.returncode == 1
    assert "stop the program that uses it, or change listen.smtp" in second.stderr


def test_systemd_hears_of_each_change(start_gateway, tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(PATIENCE)
        monkeypatch.setenv("NOTIFY_SOCKET", systemd.getsockname())
        gateway = start_gateway()
        gateway.reload()
        gateway.stop()
        states = [systemd.recv(1000).split()[0] for _ in range(4)]
    assert states == [b"READY=1", b"RELOADING=1", b"READY=1", b"STOPPING=1"]
