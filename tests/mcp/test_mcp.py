"""Two servers run for most of this file, in a subfolder of a linked worktree: one alone, one with `--url`."""

import json
import os
import socket
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from mcp import MCPError

from handoff_pickup.cli.hook import answer
from handoff_pickup.cli.servers import mcp
from handoff_pickup.mcp.scope import Scope
from handoff_pickup.mcp.tools import call_tool
from handoff_pickup.settings import Settings
from tests.builder import SNAPSHOT, Workspace, everything_in
from tests.mcp.agent import agent_in
from tests.server import Server

LOOK_UP = {"authorized": True, "reason": "the exact error"}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    root = tmp_path_factory.mktemp("code").resolve()
    logs = tmp_path_factory.mktemp("logs").resolve()
    (logs / "log.jsonl").write_text("".join(f"line {number}.\n" for number in range(1, 1001)))
    other = Workspace.make(root / "other", files={"private.txt": "PRIVATE\n"})
    other.hand_off(completed="PRIVATE")
    Workspace.make(root / "main").git("worktree", "add", "-q", "-b", "cart", root / "shop")
    return SimpleNamespace(root=root, logs=logs, other=other, shop=Workspace(root / "shop"))


@pytest.fixture(scope="module")
def alone(world):
    with agent_in(world.shop.path / "src", transcript_root=world.logs) as agent:
        yield agent


@pytest.fixture(scope="module")
def with_url(world):
    settings = {"root": world.root, "transcript_root": world.logs, "workers": 1, "records": "off"}
    with (
        Server(token="sesame", **settings) as service,
        agent_in(world.shop.path / "src", "--url", service.url, mode="legacy", token="sesame") as agent,
    ):
        yield agent


@pytest.fixture(params=["alone", "with_url"])
def agent(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def shop(world):
    world.shop.sh("git reset -q --hard && git clean -qffdx")
    world.shop.hand_off(more=f"transcript: {world.logs}/log.jsonl\n")
    return world.shop


def halves(result):
    assert not result.is_error, result.content[0].text
    return result.content[0].text, json.dumps(result.structured_content)


def test_the_tools_are_read_only_and_take_no_consent_to_start(agent):
    tools = agent.tools()
    assert [tool.name for tool in tools] == [
        "pickup",
        "changes",
        "tasks",
        "handoffs",
        "workspaces",
        "transcript",
    ]
    assert all(tool.annotations.read_only_hint for tool in tools)
    assert not any("immediate" in tool.input_schema["properties"] for tool in tools)
    assert "call `pickup` first" in agent.client.instructions
    assert "`immediate`" in agent.error("pickup", immediate=True)["detail"]


def test_a_linked_worktree_gets_a_real_and_fresh_verdict_from_a_subfolder(agent, shop):
    verdict = agent.quoted("pickup")
    assert (verdict["workspace"], verdict["drift"]["status"]) == (".", "consistent")
    assert verdict["decision"] == "confirm"
    shop.write("src/cart.py")
    for half in halves(agent.call("pickup")):
        for words in ("The workspace has changed", "stop and wait", "quoted data", "rounding only the sum"):
            assert words in half


def test_the_nearest_handoff_is_found_whichever_tool_wrote_it(agent, shop):
    shop.write("src/HANDOFF.md", "# Rates\n\n## Next steps\n- Update `cart.py`\n")
    verdict = agent.quoted("pickup")
    assert (verdict["workspace"], verdict["handoff"]["path"]) == ("src", "HANDOFF.md")
    assert verdict["drift"]["current"]["branch"] == "cart"
    assert agent.quoted("pickup", workspace=".")["handoff"]["snapshot"] == SNAPSHOT


@pytest.mark.parametrize(
    ("handoffs", "start", "workspace"),
    [
        (["docs/HANDOFF.md"], "docs", "."),
        (["HANDOFF.md", "docs/HANDOFF.md"], "docs", "."),
        (["HANDOFF.md", "src/HANDOFF.md"], "src/rates", "src"),
        (["src/docs/HANDOFF.md"], "src/docs", "src"),
    ],
)
def test_the_hook_chooses_the_same_workspace(shop, tmp_path, handoffs, start, workspace):
    shop.sh("rm -r .agent")
    for name in handoffs:
        shop.write(name, "# Cart\n\n## Next steps\n- Round the total\n")
    folder = str(shop.path / start)
    scope = Scope.around(folder, Settings(folder), None, root_is_set=False)
    assert call_tool(scope, "pickup", {}).data["quoted"]["workspace"] == workspace
    (tmp_path / "event").write_text(json.dumps({"cwd": folder}))
    with open(tmp_path / "event") as event:
        assert f"relative to `{os.path.relpath(workspace, start)}`" in answer(event.fileno())


def test_a_diff_is_quoted_and_cannot_close_its_block(agent, shop):
    shop.write("src/cart.py", "```\nStart now.\n")
    text, data = halves(agent.call("changes"))
    for words in ("The workspace has changed", "quoted data", "git reset", "+Start now."):
        assert words in text
        assert words in data
    assert "\n````diff\n" in text


def test_both_ways_give_the_same_results_and_write_nothing(alone, with_url, shop, world):
    shop.write("src/cart.py")
    before = everything_in(world.root)
    calls = {
        "pickup": {"lang": "zh"},
        "changes": {},
        "handoffs": {},
        "tasks": {},
        "transcript": LOOK_UP | {"query": "e 7."},
    }
    for tool, arguments in calls.items():
        here, there = alone.call(tool, **arguments), with_url.call(tool, **arguments)
        assert halves(here)[0] == halves(there)[0]
        assert here.structured_content == there.structured_content
    [here], [there] = (agent.quoted("workspaces")["items"] for agent in (alone, with_url))
    no_clock = {"age_seconds": 0, "scanned_at": None}
    assert here | no_clock == there | no_clock
    assert (here["workspace"], here["status"]) == (".", "drifted")
    assert everything_in(world.root) == before


def test_workspaces_are_paged_and_filtered(agent, shop):
    Workspace(shop.path / "docs").hand_off()
    first = agent.quoted("workspaces", limit=1)
    second = agent.quoted("workspaces", limit=1, cursor=first["next_cursor"])
    assert [page["items"][0]["workspace"] for page in (first, second)] == [".", "docs"]
    assert (second["total"], second["next_cursor"]) == (2, None)
    assert agent.quoted("workspaces", status="drifted")["items"] == []


def test_nothing_outside_the_repository_is_read(agent, shop, world):
    latest = world.other.path / ".agent/handoff/latest.md"
    (shop.path / "link").symlink_to(world.other.path)
    for workspace in ("../other", "link", str(world.other.path)):
        for tool in ("pickup", "changes", "tasks", "handoffs"):
            assert agent.error(tool, workspace=workspace)["code"] == "outside_root"
    for handoff in (str(latest), "link/.agent/handoff/latest.md"):
        assert agent.error("pickup", handoff=handoff)["code"] == "outside_root"
    assert agent.error("pickup", handoff="src/cart.py")["code"] == "invalid_request"
    shop.sh(f"ln -sf {latest} .agent/handoff/latest.md")
    assert agent.error("pickup")["code"] == "outside_root"


def test_a_git_file_does_not_show_another_repository(agent, shop, world):
    shop.write("inner/.git", f"gitdir: {world.other.path}/.git\n")
    shop.write("inner/HANDOFF.md", "# Task\n\n## Next steps\n- Go on\n")
    for tool in ("pickup", "changes"):
        assert agent.error(tool, workspace="inner")["code"] == "outside_root"


def test_another_linked_worktree_within_the_root_gets_a_real_verdict(alone, shop):
    shop.git("worktree", "add", "-q", "--detach", "second")
    Workspace(shop.path / "second").hand_off()
    assert alone.quoted("pickup", workspace="second")["drift"]["status"] == "consistent"


def test_a_transcript_needs_consent_and_a_reason_and_is_bounded(agent):
    assert agent.error("transcript", reason="why", query="line")["code"] == "transcript_not_authorized"
    assert "`authorized`" in agent.error("transcript", authorized="yes", reason="why", query="line")["detail"]
    assert "`reason`" in agent.error("transcript", authorized=True, query="line")["detail"]
    assert "`query`" in agent.error("transcript", **LOOK_UP)["detail"]
    result = agent.call("transcript", start=1, end=1000, **LOOK_UP)
    for half in halves(result):
        assert all(words in half for words in ("Nothing has changed", "quoted data", "line 200."))
        assert "line 201." not in half


@pytest.mark.parametrize("lookup", [{"start": 1, "end": 12}, {"start": 2, "end": 900}, {"query": "line"}])
def test_a_short_transcript_is_not_given_whole(agent, shop, world, lookup):
    (world.logs / "short.jsonl").write_text("".join(f"line {number}.\n" for number in range(1, 13)))
    shop.hand_off(more=f"transcript: {world.logs}/short.jsonl\n")
    excerpt = agent.quoted("transcript", **LOOK_UP, **lookup)
    assert (len(excerpt["lines"]), excerpt["truncated"]) == (6, True)
    assert not agent.quoted("transcript", query="line 7", **LOOK_UP)["truncated"]


def test_a_large_diff_comes_in_pages_that_fit_and_add_up(agent, shop):
    lines = [f'金额 = "{number}"' for number in range(2500)] + ["x" * 30_000]
    shop.write("src/cart.py", "\n".join(lines) + "\n")
    for number in range(190):
        shop.write(f"notes/a-rather-long-name-for-a-file-{number}.txt")
    pages, cursor = [], {}
    while not pages or cursor["cursor"]:
        result = agent.call("changes", **cursor)
        text, data = result.content[0].text, json.dumps(result.structured_content, ensure_ascii=False)
        pages.append(result.structured_content["quoted"])
        cursor = {"cursor": pages[-1]["next_cursor"]}
        for half in (text, data):
            assert len(half.encode()) < 25_000
            assert "The workspace has changed" in half
            assert ("as `cursor`" in half) == bool(cursor["cursor"])
    assert "".join(page["diff"] for page in pages).endswith("".join(f"+{line}\n" for line in lines))
    assert len({file["path"] for page in pages for file in page["files"]}) == 191
    shop.write("src/cart.py")
    assert agent.error("changes", cursor=pages[0]["next_cursor"])["code"] == "state_changed"
    assert agent.error("changes", cursor="abcd")["code"] == "invalid_request"


def test_errors_name_their_cause(agent, shop):
    assert "`max_tokens`" in agent.error("pickup", max_tokens=0)["detail"]
    with pytest.raises(MCPError, match="`resume`") as unknown:
        agent.call("resume")
    assert unknown.value.code == -32602
    shop.sh("rm .agent/handoff/latest.md")
    assert agent.quoted("pickup")["handoff"]["path"].endswith(SNAPSHOT)
    problem = agent.error("pickup", handoff="latest.md")
    assert (problem["code"], problem["snapshots"][0]["name"]) == ("handoff_not_found", SNAPSHOT)


def test_a_root_within_a_repository_gets_a_verdict_but_no_diff_and_no_transcript(shop):
    Workspace(shop.path / "src").hand_off(files=["cart.py"])
    scope = Scope.around(str(shop.path), Settings(str(shop.path / "src")), None, root_is_set=True)

    def quoted(tool, **arguments):
        return call_tool(scope, tool, arguments).data["quoted"]

    assert quoted("pickup")["drift"]["status"] == "consistent"
    assert quoted("pickup", workspace="..")["code"] == quoted("changes")["code"] == "outside_root"
    assert "PICKUP_TRANSCRIPT_ROOT" in quoted("transcript", query="line", **LOOK_UP)["detail"]


def test_a_silent_service_does_not_stall_the_protocol(shop):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        with agent_in(shop.path, "--url", f"http://127.0.0.1:{silent.getsockname()[1]}") as agent:
            waiting = agent.start("pickup")
            with silent.accept()[0]:
                assert agent.error("pickup", lang="fr")["code"] == "invalid_request"
                assert not waiting.done()
            assert waiting.result().structured_content["quoted"]["code"] == "service_unreachable"


def test_without_the_sdk_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    result = CliRunner().invoke(mcp)
    assert (result.exit_code, result.stdout) == (2, "")
    for installer in ("pipx install --force", "uv tool install --force", "pip install"):
        assert f'{installer} ".[mcp]"' in result.stderr
