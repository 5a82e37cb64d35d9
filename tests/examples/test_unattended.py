"""A fleet is left alone with the loop, and a person steps in only on the board."""

import time

from tests.api.conftest import browser, visit  # noqa: F401
from tests.server import eventually

WAIT_SECONDS = 60  # the loop's long poll


def test_the_loop_runs_what_is_ready_and_a_person_approves_the_rest(scene, visit):  # noqa: F811
    scene.workspace("new", handoff=False)
    scene.workspace("finishes")
    scene.workspace("fails", "exit 3")
    scene.workspace("slow", "sleep 600")
    scene.workspace("drifted").commit("moved on", "src/cart.py")
    page = visit(scene.server, "/workspace?workspace=drifted")
    scene.loop("--immediate", *scene.first("new", "Write the first post."))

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
    page.get_by_label("Your name").fill("Ada")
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
    page.get_by_label("Your name").fill("Ada")
    page.get_by_role("button", name="Approve").click()
    scene.await_endings("fails", "failed", "done")
    assert [scene.endings(name) for name in ("new", "finishes")] == [["done"], ["done"]]
    assert scene.endings("slow") == ["active"]
