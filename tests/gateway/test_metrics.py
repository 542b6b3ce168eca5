import json
import os
import re
import signal
import socket
import subprocess

from postlion.filters.chain import Chain
from postlion.filters.verdict import Action, Finding, Mark, Verdict
from postlion.gateway.outcome import Outcome
from postlion.gateway.screening import Screening
from postlion.gateway.settings import SiteSettings
from postlion.gateway.totals import SharedTotals
from postlion.mail.envelope import Envelope
from support import PATIENCE, REPO, require_program, sample, wait_for
from support.gateway import Gateway, transact

ALERTS = REPO / "deploy/prometheus-alerts.yaml"


def promtool(*arguments, stdin: str = "") -> None:
    command = [require_program("promtool"), *arguments]
    result = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_totals_cover_all_workers_and_outlive_them(start_gateway, sink):
    gateway = start_gateway(workers=2, skip_networks=["192.0.2.0/24"])
    accepted = 'postlion_messages_total{action="accept"}'
    for _ in range(10):
        gateway.send(sample("en-ham"))
    wait_for(lambda: gateway.metric(accepted) == 10)
    for worker in (killed := gateway.workers()):
        os.kill(worker, signal.SIGKILL)
    wait_for(lambda: not killed & gateway.workers())
    gateway.send(sample("gtube"), "ADDR=192.0.2.1")
    gateway.reload(workers=1)
    sink.faults["."] = "451 Later"
    assert gateway.send(sample("gtube")) == 451
    expected = {
        accepted: 10,
        'postlion_messages_total{action="skip"}': 1,
        'postlion_messages_total{action="tag"}': 1,
        'postlion_deferrals_total{cause="next_hop"}': 1,
        "postlion_scoring_seconds_count": 11,
        'postlion_filter_seconds_bucket{filter="tsvm-nb",le="+Inf"}': 11,
        'postlion_model_info{version="starter"}': 1,
    }
    wait_for(lambda: {series: gateway.metric(series) for series in expected} == expected)
    assert gateway.metric('postlion_filter_seconds_sum{filter="tsvm-nb"}') > 0


def test_deep_novel_and_failed_mail_is_counted(tmp_path):
    settings = SiteSettings(state_dir=tmp_path)
    screening = Screening(settings, Chain(settings), SharedTotals())
    novel = Finding("dbn-svdd", 0, "", marks=(Mark.NOVEL,))
    deep = (Finding("sda", 1, ""), Finding("ernie-capsnet", 0, "", failed=True))
    for findings in [(), (novel,), (novel, *deep)]:
        verdict = Verdict(Action.ACCEPT, 1, 5, findings, "test")
        screening.journal.note(Outcome("smtp", Envelope(), 1, verdict, seconds=0.002))
    screening.journal.publish()
    assert set(screening.metrics.page(screening.chain).decode().splitlines()) >= {
        "postlion_novel_messages_total 2.0",
        "postlion_deep_path_messages_total 1.0",
        'postlion_filter_failures_total{filter="ernie-capsnet"} 1.0',
        'postlion_scoring_seconds_bucket{le="0.001"} 0.0',
        'postlion_scoring_seconds_bucket{le="0.0025"} 3.0',
    }


def test_the_page_is_well_formed_and_has_what_the_alerts_ask_for(start_gateway, trained):
    gateway = start_gateway(state_dir=trained.state)
    gateway.send(sample("en-ham"))
    page = gateway.get("/metrics")[1]
    promtool("check", "metrics", stdin=page)
    for name in re.findall(r"postlion_\w+", ALERTS.read_text()):
        assert re.search(rf"(?m)^(# TYPE )?{name}\b", page), name
    assert 0 < gateway.metric("postlion_model_age_seconds") < 86_400


def test_the_alerts_fire_on_trouble_only(tmp_path):
    promtool("check", "rules", ALERTS)
    trouble = {
        'up{job="postlion"}': ("1x120", "0x120"),
        "postlion_deferrals_total": ("0 1x119", "0+1x120"),
        "postlion_store_errors_total": ("0 1x119", "0+1x120"),
        "postlion_history_dropped_total": ("0x120", "0+1x120"),
        "postlion_filter_failures_total": ("0 1x119", "0+1x120"),
        'postlion_scoring_seconds_bucket{le="2.5"}': ("0+9x120", "0x120"),
        'postlion_scoring_seconds_bucket{le="10.0"}': ("0+9x120", "0+9x120"),
        'postlion_scoring_seconds_bucket{le="+Inf"}': ("0+9x120", "0+9x120"),
        'postlion_messages_total{action="accept"}': ("0+20x120", "0+20x120"),
        "postlion_novel_messages_total": ("0+1x120", "0+9x120"),
        "postlion_model_age_seconds": ("9x120", "9000000x120"),
        'postlion_model_info{version="a"}': ("1x120", "1x120"),
        'postlion_model_info{version="b"}': ("1 stale", "1x120"),
    }
    firing = {"expr": 'count(ALERTS{alertstate="firing"}) or vector(0)', "eval_time": "2h"}
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": s, "values": v[case]} for s, v in trouble.items()],
            "promql_expr_test": [firing | {"exp_samples": [{"labels": "{}", "value": count}]}],
        }
        for case, count in enumerate([0, ALERTS.read_text().count("- alert:")])
    ]
    (tmp_path / "test.yaml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    promtool("test", "rules", tmp_path / "test.yaml")


def test_a_stopping_gateway_is_alive_but_not_ready(start_gateway):
    gateway = start_gateway()
    with socket.create_connection(("127.0.0.1", gateway.metrics_port), PATIENCE) as stranger:
        stranger.sendall(b"\xff\0 nonsense\r\n\r\n")
        assert stranger.recv(100).startswith(b"HTTP/1.1 405")
    assert [gateway.get(path)[0] for path in ("/healthz", "/readyz", "/")] == [200, 200, 404]
    with gateway.connect() as smtp:
        smtp.mail("li@sender.test")
        gateway.process.terminate()
        wait_for(lambda: gateway.get("/readyz")[0] == 503)
        assert gateway.get("/healthz")[0] == 200
    assert gateway.process.wait(PATIENCE) == 0
    assert "Traceback" not in gateway.log()


def test_gateways_that_name_no_metrics_address_do_not_collide(tmp_path):
    one, two = Gateway(tmp_path / "one"), Gateway(tmp_path / "two")
    for gateway in (one, two):
        gateway.configure(listen={"smtp": f"127.0.0.1:{gateway.port}"})
    with one, two, two.connect() as smtp:
        assert transact(smtp, sample("en-ham")) == 250
