"""Paths, files and text that somebody hostile may have put in a workspace."""

import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from markdown_it import MarkdownIt

from handoff_pickup import limits
from tests.builder import SNAPSHOT, Workspace, codes
from tests.server import eventually
from tests.test_redaction import GITHUB_TOKEN, KEY_LINE, PRIVATE_KEY

PRIVATE = "a private sentence"


@pytest.fixture
def outside(tmp_path):
    """A workspace beside the root, whose name starts like the root's."""
    workspace = Workspace.make(tmp_path / "root-other")
    workspace.hand_off(stop=PRIVATE)
    workspace.write("secret.txt", PRIVATE)
    return workspace.path


@pytest.mark.parametrize(
    "inputs",
    [
        {"workspace": ".."},
        {"workspace": "../root-other"},
        {"workspace": "shop\\..\\..\\root-other"},
        {"workspace": "OUTSIDE"},
        {"workspace": "link"},
        {"workspace": "loop/../link"},
        {"workspace": "C:\\Users"},
        {"workspace": "/host/../root-other"},
        {"handoff": "OUTSIDE/.agent/handoff/latest.md"},
        {"workspace": "shop", "handoff": "../../root-other/secret.txt"},
        {"workspace": "shop", "handoff": "linked.md"},
        {"workspace": "linked-agent"},
        {"prompt": "交接报告：OUTSIDE/.agent/handoff/latest.md"},
    ],
    ids=str,
)
def test_no_path_leaves_the_root(shop, root, outside, serve, inputs):
    (root / "link").symlink_to(outside)
    (root / "loop").symlink_to("loop")
    (shop.path / "linked.md").symlink_to(outside / ".agent/handoff/latest.md")
    (root / "linked-agent").mkdir()
    (root / "linked-agent/.agent").symlink_to(outside / ".agent")
    client = serve(host_root="/host")
    response = client.post(
        "/v1/resolve", json={key: value.replace("OUTSIDE", str(outside)) for key, value in inputs.items()}
    )
    assert (response.status_code, response.json["code"]) == (403, "outside_root")
    assert [row["error"]["code"] for row in client.get("/v1/workspaces").json["items"]] == ["outside_root"]


@pytest.mark.parametrize("commit", [True, False])
@pytest.mark.parametrize("flag", ["--no-assume-unchanged", "--assume-unchanged", "--skip-worktree"])
def test_a_folder_swapped_for_a_link_brings_no_outside_text_into_the_diff(
    root, outside, client, commit, flag
):
    shop = Workspace.make(root / "shop", commit=commit)
    shop.write("notes/secret.txt")
    shop.sh(f"git add -A; git update-index {flag} notes/secret.txt; rm -r notes; ln -s {outside} notes")
    shop.hand_off()
    changes = client.get("/v1/changes?workspace=shop").json
    assert "notes" in [file["path"] for file in changes["files"]]
    assert PRIVATE not in changes["diff"]


@pytest.mark.parametrize(
    "script",
    [
        "rm -rf .git; ln -s OUTSIDE/.git .git",
        "rm -rf .git; echo 'gitdir: OUTSIDE/.git' > .git",
        "echo OUTSIDE/.git > .git/commondir",
        "echo OUTSIDE/.git/objects > .git/objects/info/alternates",
        "rm -rf .git/objects; ln -s OUTSIDE/.git/objects .git/objects",
    ],
)
def test_git_is_not_followed_out_of_the_root(shop, outside, ask, script):
    shop.hand_off()
    shop.sh(script.replace("OUTSIDE", str(outside)))
    drift = ask()["drift"]
    assert (drift["current"], codes(drift)) == (None, ["git_unreadable"])


def test_links_and_names_in_a_workspace_read_nothing_outside(shop, outside, client):
    (shop.path / "link.txt").symlink_to(outside / "secret.txt")
    shutil.rmtree(shop.path / "docs")
    (shop.path / "docs").symlink_to(outside)
    text = shop.text(stop="`../../root-other/secret.txt`, `docs/secret.txt`")
    shop.hand_off(text.replace(SNAPSHOT, "../../../../root-other/.agent/handoff/latest.md"))
    assert PRIVATE not in client.get("/v1/changes?workspace=shop").text
    verdict = client.get("/v1/pickup?workspace=shop").json
    assert (verdict["summary"]["read_first"], verdict["validation"]["findings"]) == (
        ["tests/test_cart.py"],
        [],
    )


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink("../../.git/config", path)])
def test_only_a_regular_markdown_file_is_a_handoff(shop, client, make):
    shop.hand_off()
    (shop.path / ".agent/handoff/latest.md").unlink()
    make(shop.path / ".agent/handoff/latest.md")
    response = client.get("/v1/resolve?workspace=shop")
    assert (response.status_code, "cannot be used" in response.json["detail"]) == (404, True)


def test_a_fifo_in_place_of_a_file_does_not_block(shop, ask, client):
    shop.hand_off()
    shop.sh(f"rm src/cart.py .agent/handoff/{SNAPSHOT}; mkfifo src/cart.py .agent/handoff/{SNAPSHOT}")
    assert ask()["drift"]["impact"] == "relevant"
    assert client.get("/v1/changes?workspace=shop").status_code == 200


def test_a_large_or_non_utf8_handoff_file_is_refused(shop, client):
    shop.hand_off()
    latest = shop.path / ".agent/handoff/latest.md"
    os.truncate(latest, 10**10)
    assert client.get("/v1/pickup?workspace=shop").json["code"] == "too_large"
    latest.write_bytes(shop.text(stop="停顿").encode("gb18030"))
    assert client.get("/v1/pickup?workspace=shop").json["code"] == "not_utf8"


def test_the_diff_is_bounded(shop, client):
    shop.hand_off()
    for name in ("src/cart.py", "new.txt"):
        shop.write(name, "一行\n" * 200_000)
    changes = client.get("/v1/changes?workspace=shop").json
    assert changes["diff_truncated"]
    assert limits.DIFF_BYTES - 4 < len(changes["diff"].encode()) <= limits.DIFF_BYTES


def test_secrets_reach_no_response(shop, root, serve):
    shop.write("log.jsonl", json.dumps({"text": f"key {PRIVATE_KEY} and {GITHUB_TOKEN}"}))
    shop.hand_off(
        stop=f"use {GITHUB_TOKEN}", more=f"spec: {GITHUB_TOKEN}\ntranscript: {shop.path}/log.jsonl\n"
    )
    shop.commit(f"add {GITHUB_TOKEN}", f"{GITHUB_TOKEN}.txt")
    shop.write("src/cart.py", f"{PRIVATE_KEY}\n")
    client = serve(transcript_root=str(root))
    lookup = {"workspace": "shop", "authorized": True, "reason": "x"}
    responses = [
        *(
            client.get(f"{path}?workspace=shop")
            for path in ("/v1/resolve", "/v1/pickup", "/v1/changes", "/workspace")
        ),
        client.get("/v1/summary?workspace=shop", headers={"Accept": "text/markdown"}),
        client.get(f"/v1/pickup?workspace={GITHUB_TOKEN}"),
        client.post("/v1/transcript", json=lookup | {"query": "key"}),
    ]
    for response in responses:
        assert "[REDACTED]" in response.text
        assert GITHUB_TOKEN[4:20] not in response.text
        assert KEY_LINE[:30] not in response.text
    assert client.post("/v1/transcript", json=lookup | {"query": GITHUB_TOKEN[:12]}).json["lines"] == []
    findings = responses[0].json["validation"]["findings"]
    assert [(found["code"], found["line"]) for found in findings] == [("secret", 8), ("secret", 31)]


@pytest.mark.parametrize("version", [1, 2])
def test_handoff_text_cannot_leave_its_quotation(shop, client, version):
    attack = "x ``````\n\n```\n`````````\n# PLANTED\n```\n\x1b[2J PLANTED"
    shop.hand_off(shop.text(stop=attack, more="spec: PLANTED\n").replace("version: 1", f"version: {version}"))
    shop.write("\n````\nPLANTED")
    text = client.get("/v1/summary?workspace=shop", headers={"Accept": "text/markdown"}).text
    tokens = MarkdownIt().parse(text)
    assert [token.type for token in tokens if "PLANTED" in token.content or token.type == "fence"] == [
        "fence"
    ]
    assert "\x1b" not in text


def children():
    threads = os.listdir("/proc/self/task")
    return [
        pid
        for thread in threads
        for pid in (Workspace(f"/proc/self/task/{thread}").path / "children").read_text().split()
    ]


@pytest.mark.skipif(not os.path.exists("/proc/thread-self/children"), reason="needs Linux's /proc")
def test_a_hung_git_is_killed_and_reaped_while_others_answer(shop, root, serve, ask):
    shop.hand_off()
    hung = Workspace.make(root / "hung")
    hung.hand_off()
    hung.sh("mkfifo .git/pipe; git config include.path pipe")
    client, before = serve(git_timeout_seconds=2), set(children())
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(ask, using=client.application.test_client(), workspace="hung")
        pids = eventually(lambda: set(children()) - before)
        assert ask(using=client)["decision"] == "proceed"
        assert "did not answer within 2 s" in waiting.result()["drift"]["findings"][0]["message"]
    assert not any(os.path.exists(f"/proc/{pid}") for pid in pids)


def test_past_the_bound_on_git_processes_comes_a_503(shop, client, monkeypatch):
    shop.hand_off()
    monkeypatch.setattr("handoff_pickup.git.runner._SLOT_WAIT_SECONDS", 0.01)
    with monkeypatch.context() as patch:
        patch.setattr(client.application.pickup.observations.runner, "slots", threading.Semaphore(0))
        response = client.get("/v1/pickup?workspace=shop")
    assert (response.status_code, response.json["code"], response.headers["Retry-After"]) == (
        503,
        "overloaded",
        "2",
    )
    assert client.get("/v1/pickup?workspace=shop").status_code == 200
