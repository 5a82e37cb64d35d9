"""A fleet is left alone with the loop, and a person steps in only on the board."""

import html
import re
import time

from tests.api.conftest import browser, visit  # noqa: F401
from tests.examples.conftest import is_running
from tests.server import PROGRAM, eventually

WAIT_SECONDS = 60  # the loop's long poll
MAX_AGENTS = 5
TIMEOUT_SECONDS = 15  # ample for the agents that end, which run while the hung ones use it up

COUNTS_THE_LIVING = """
echo $$ >> {folder}/pids
for pid in $(cat {folder}/pids); do kill -0 $pid 2>/dev/null && echo; done | wc -l >> {folder}/at-once
"""
WRITE = f"""{PROGRAM} write --task cart-totals <<'END'
## Goal
Make the total match the invoice.
## Key Files & Working Set
- `src/cart.py`: the total
## Completed
- Read the code.
## Decisions & Dead Ends
- **Decision**: round each line.
## Verification
- `pytest -q`
## Next Steps
"""
SAME_STEP = "Add a case to `tests/test_cart.py` and write `docs/rounding.md`"  # as in the first handoff
SCRIPTS = {
    "closes": f"echo 'total = 2' > src/cart.py; {PROGRAM} done",
    "finishes": f"echo 'total = 2' > src/cart.py; {WRITE}None. The task is finished.\nEND",
    "circles": f"{WRITE}- [ ] {SAME_STEP}\nEND",
    "fails": "echo 'The tests need <a> database.' >&2; exit 3",
    "blocks": "echo 'Waiting for a lock.'; sleep 600",
}
# How many workspaces of each kind have Pickup's handoff, and how many a plain HANDOFF.md.
FLEET = {"blocks": (2, 1), "circles": (2, 0), "closes": (3, 3), "fails": (4, 2), "finishes": (3, 0)}
ENDINGS = {"blocks": ["failed"], "circles": ["done"] * 3, "fails": ["failed"]}
REASONS = {
    "blocks": f"failed. The agent timed out after {TIMEOUT_SECONDS} s, and was stopped. Waiting for a lock.",
    "circles": "Three agents in a row changed nothing.",
    "fails": "failed. The agent exited with code 3. The tests need <a> database.",
}


def rows_of_the_board(server):
    """List each row's group, workspace and text."""
    page = server.call("GET", "/")[1]
    rows = re.findall(r'(?s)<li [^>]*data-group="(.*?)" data-workspace="(.*?)".*?>(.*?)</li>', page)
    return [(*row, " ".join(html.unescape(re.sub("<.*?>", " ", text)).split())) for *row, text in rows]


def test_a_run_ends_by_itself_and_the_board_shows_who_needs_a_person(scene):
    kinds = {}
    for kind, (own, plain) in FLEET.items():
        for number, make in enumerate([scene.workspace] * own + [scene.plain_workspace] * plain):
            make(f"{kind}-{number}", COUNTS_THE_LIVING.format(folder=scene.folder) + SCRIPTS[kind])
            kinds[f"{kind}-{number}"] = kind
    assert len(kinds) == 20

    limits = ["--max-agents", str(MAX_AGENTS), "--timeout", str(TIMEOUT_SECONDS)]
    assert scene.loop("--immediate", "--until-idle", *limits).wait(300) == 0

    assert {name: scene.endings(name) for name in kinds} == {
        name: ENDINGS.get(kind, ["done"]) for name, kind in kinds.items()
    }
    assert 1 < max(map(int, (scene.folder / "at-once").read_text().split())) <= MAX_AGENTS
    assert not any(map(is_running, (scene.folder / "pids").read_text().split()))
    rows = rows_of_the_board(scene.server)
    assert sorted((name, group) for group, name, _ in rows) == [
        (name, "needs_you" if kind in REASONS else "ended") for name, kind in kinds.items()
    ]
    for _, name, text in rows:
        assert REASONS.get(kinds[name], "Finished.") in text


def test_the_loop_runs_what_is_ready_and_a_person_approves_the_rest(scene, visit):  # noqa: F811
    scene.workspace("new", handoff=False)
    scene.workspace("finishes")
    scene.workspace("fails", "exit 3")
    scene.workspace("slow", "sleep 600")
    scene.workspace("drifted").commit("moved on", "src/cart.py")
    page = visit(scene.server, "/workspace?workspace=drifted")
    scene.loop("--immediate", *scene.first("new", "Write the first post."), WAIT_SECONDS=WAIT_SECONDS)

    scene.await_endings("new", "done")
    scene.await_endings("finishes", "done")
    scene.await_endings("fails", "failed")
    assert scene.starts("new")[0]["context"] == "Write the first post."
    assert "# Taking over a task" in scene.starts("finishes")[0]["context"]
    assert scene.server.verdict(workspace="fails", immediate=True)["reasons"] == ["attempt_failed"]

    # The marker changes the fleet, so the loop's present wait begins after this moment.
    before_the_wait = time.time()
    scene.let_the_loop_look()
    assert scene.claims("drifted") == []
    page.get_by_role("textbox", name="Your name").fill("Ada")
    clicked_at = time.time()
    page.get_by_role("button", name="Approve").click()
    (start,) = eventually(lambda: scene.starts("drifted"))
    print(f"The agent started {start['at'] - clicked_at:.2f} s after the click.")
    assert start["at"] < before_the_wait + WAIT_SECONDS / 2, "only a wait that was woken ends this early"
    assert scene.claims("drifted")[0]["confirmed_by"] == "Ada"
    assert "take the first open step" in start["context"]

    assert [len(scene.starts(name)) for name in ("new", "finishes", "fails")] == [1, 1, 1]
    scene.script("fails", "exit 0")
    page.goto(f"{scene.server.url}/workspace?workspace=fails")
    page.get_by_role("textbox", name="Your name").fill("Ada")
    page.get_by_role("button", name="Approve").click()
    scene.await_endings("fails", "failed", "done")
    assert [scene.endings(name) for name in ("new", "finishes")] == [["done"], ["done"]]
    assert scene.endings("slow") == ["active"]
