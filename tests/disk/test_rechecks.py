"""A write that the kernel does not report is in the next answer all the same."""

import mmap
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from handoff_pickup import limits
from handoff_pickup.disk.recorder import plan_rechecks
from tests.builder import tick

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux only")

VERDICT = "/v1/pickup?workspace=shop"
FLEET = "/v1/workspaces?limit=5"


@contextmanager
def mapped(file):
    with file.open("r+b") as opened, mmap.mmap(opened.fileno(), 0) as mapping:
        yield mapping


def write_through_a_new_link(file, tmp_path):
    os.link(file, tmp_path / "outside")
    (tmp_path / "outside").write_text("through a hard link\n")
    (tmp_path / "outside").unlink()


def kept(client, path):
    """Asks until the answer is one that is kept."""
    for _ in range(3):
        time.sleep(0.03)
        answer = client.get(path)
    assert answer.status_code == 200
    assert '"drifted"' not in answer.text
    return answer


def next_answer(client, path, waits, change):
    etag = kept(client, path).headers["ETag"]
    if not waits:
        change()
        return client.get(path).text
    client.application.pickup.start_background_work()
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(client.get, f"{path}&wait=30", headers={"If-None-Match": etag})
        time.sleep(0.3)
        change()
        return answer.result(timeout=20).text


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize("path", [VERDICT, FLEET])
@pytest.mark.parametrize("name", ["src/cart.py", "src/rates/eur.json", "results.log"])
class TestATaskFile:
    @pytest.fixture(autouse=True)
    def _work(self, shop):
        shop.sh("echo half > src/cart.py; echo 1 > results.log")
        tick()

    def hand_off(self, shop):
        shop.hand_off(files=["src/cart.py", "src/rates/", "results.log"])

    def test_written_through_a_link_made_after_the_scan(self, client, shop, tmp_path, name, path, waits):
        self.hand_off(shop)
        answer = next_answer(
            client, path, waits, lambda: write_through_a_new_link(shop.path / name, tmp_path)
        )
        assert '"drifted"' in answer

    def test_written_again_through_an_open_mapping(self, client, shop, name, path, waits):
        with mapped(shop.path / name) as mapping:
            mapping[:1] = mapping[:1]  # the page is dirty now, so the next write moves no time
            tick()
            self.hand_off(shop)
            assert '"drifted"' in next_answer(client, path, waits, lambda: mapping.write(b"#"))


def test_a_look_that_is_new_does_not_trust_a_scan_that_missed_the_write(client, shop, tmp_path, ask):
    text = shop.hand_off()
    kept(client, VERDICT)
    write_through_a_new_link(shop.path / "src/cart.py", tmp_path)
    assert ask(content=text)["drift"]["status"] == "drifted"


def test_a_task_file_outside_git(client, shop, tmp_path):
    shop.sh("rm -rf .git")
    tick()
    shop.hand_off(git=False)
    kept(client, VERDICT)
    write_through_a_new_link(shop.path / "src/rates/eur.json", tmp_path)
    assert '"drifted"' in client.get(VERDICT).text


def test_a_file_outside_the_task_that_has_a_hard_link(client, shop, tmp_path):
    os.link(shop.path / "README.md", tmp_path / "outside")
    tick()
    shop.hand_off()
    kept(client, VERDICT)
    (tmp_path / "outside").write_text("through a hard link")
    assert '"drifted"' in client.get(VERDICT).text


def test_the_handoff_itself(client, shop):
    shop.hand_off(step="Step AAA")
    with mapped(shop.path / ".agent/handoff/latest.md") as mapping:
        place = mapping.find(b"AAA")
        for word in ("BBB", "CCC"):
            kept(client, VERDICT)
            mapping[place : place + 3] = word.encode()
            assert client.get(VERDICT).json["summary"]["next_steps"][0]["text"] == f"Step {word}"


@pytest.mark.parametrize(("changed_lately", "reread"), [(True, ["b", "a"]), (False, ["b"])])
def test_past_the_limit_only_what_changed_lately_is_read_again(tmp_path, monkeypatch, changed_lately, reread):
    monkeypatch.setattr(limits, "REREAD_FILES", 1)
    monkeypatch.setattr("handoff_pickup.disk.files._SETTLED_NS", 10**12 if changed_lately else 0)
    for name in "ab":
        (tmp_path / name).write_text(name)
        tick()
    rechecks = plan_rechecks(str(tmp_path / name) for name in "ab")
    assert [os.path.basename(each.path) for each in rechecks if each.checksum is not None] == reread
    (tmp_path / "a").write_text("c")
    assert [each.holds() for each in rechecks] == [True, False]
