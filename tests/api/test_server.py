"""`pickup serve`, as a real gunicorn."""

import json
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.builder import everything_in
from tests.cli.running import run
from tests.server import Server
from tests.test_redaction import GITHUB_TOKEN


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_the_demo_answers_its_own_calls_logs_json_and_cleans_up(stop):
    with Server("--demo", fresh=stop == signal.SIGTERM) as server:
        paths = re.findall(rf"curl.*'{server.url}(\S+)'", server.output)
        answers = [server.call("GET", path, headers={"X-Request-ID": "mine"}) for path in paths]
        assert [status for status, _ in answers] == [200] * 6
        assert [(body["drift"]["status"], body["decision"]) for _, body in answers[:4]] == [
            ("consistent", "proceed"),
            ("drifted", "confirm"),
            ("drifted", "proceed"),
            ("unverified", "confirm"),
        ]
        assert (answers[4][1]["drift"]["status"], answers[4][1]["files"][0]["role"]) == (
            "consistent",
            "stop_point",
        )
        lookup = {
            "workspace": "half-done",
            "authorized": True,
            "reason": f"a\n{GITHUB_TOKEN}",
            "query": "cent",
        }
        assert len(server.call("POST", "/v1/transcript", lookup)[1]["lines"]) == 1
        server.process.send_signal(stop)
        assert server.process.wait(30) == 0
        lines = [json.loads(line) for line in server.log.splitlines()]
        assert [line["route"] for line in lines if line.get("request_id") == "mine"].count("/v1/pickup") == 4
        assert GITHUB_TOKEN not in server.log
        assert list(server.temp.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PICKUP_ROOT", "/no/such/folder"),
        ("PICKUP_HOST_ROOT", "relative"),
        ("PICKUP_HOST_TRANSCRIPT_ROOT", "/logs"),
        ("PICKUP_BIND", "8000"),
        ("PICKUP_WORKERS", "0"),
        ("PICKUP_WATCH", "yes"),
        ("PICKUP_GIT_EXCLUDES", "/no/such/file"),
        ("PICKUP_STATE_DIR", "/dev/null/state"),
        ("PICKUP_DATABASE_URL", "mysql://user:hunter2@db/x"),
    ],
)
def test_a_bad_setting_stops_the_start_and_is_named(name, value):
    done = run("serve", env={name: value})
    assert (done.returncode, done.stderr.startswith(f"pickup: {name} "), "hunter2" in done.stderr) == (
        2,
        True,
        False,
    )


def test_metrics_add_up_across_workers_and_name_no_workspace(shop, root):
    shop.hand_off()
    with Server(root=root, workers=3) as server, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: server.verdict(workspace="shop"), range(60)))
        server.call("GET", "/shop")
        text = server.call("GET", "/metrics")[1]
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def total(name, **labels):
        return sum(
            sample.value
            for sample in samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    assert total("pickup_requests_total", route="/v1/pickup", status="200") == 60
    assert (
        total("pickup_request_seconds_count", route="/v1/pickup")
        == total("pickup_decisions_total", decision="confirm")
        == 60
    )
    assert total("pickup_scans_total") + total("pickup_kept_answers_total") == 60
    assert total("pickup_git_seconds_count") >= total("pickup_scans_total") > 0
    assert "shop" not in text


def test_no_commit_fails_on_a_lock_while_the_service_is_polled(shop, root):
    shop.hand_off()
    stop = threading.Event()

    def poll(path):
        statuses = set()
        while not stop.is_set():
            statuses.add(server.call("GET", path, workspace="shop")[0])
        return statuses

    with Server(root=root) as server, ThreadPoolExecutor() as pool:
        pollers = [pool.submit(poll, path) for path in ("/v1/pickup", "/v1/changes", "/v1/state")]
        try:
            for number in range(60):
                shop.commit(f"commit {number}", "src/cart.py")
        finally:
            stop.set()
        assert [poller.result() for poller in pollers] == [{200}] * 3
        assert server.verdict(workspace="shop")["drift"]["findings"][0]["commits_total"] == 60


def test_a_chunked_body_over_the_limit_is_refused_and_home_stays_untouched(root, tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    before = everything_in(tmp_path / "home")
    with Server(root=root, workers=1, fresh=True) as server, closing(server.connect()) as connection:
        connection.request(
            "POST", "/v1/pickup", iter([b" " * 1025] * 1024), {"Content-Type": "application/json"}
        )
        assert connection.getresponse().status == 413
    assert everything_in(tmp_path / "home") == before
