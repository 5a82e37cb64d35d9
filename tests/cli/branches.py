"""Branches that commit their handoffs, as docs/orchestrators.md advises."""

from tests.builder import SNAPSHOT

LATER_SNAPSHOT = "261224-1830-cart-totals.md"


def commit_handoff(workspace, snapshot=SNAPSHOT):
    """Commits the snapshot alone. Its `created` is the time in its name."""
    time = f"T{snapshot[7:9]}:{snapshot[9:11]}"
    workspace.hand_off(workspace.text(snapshot=snapshot).replace("T17:30", time), snapshot)
    workspace.sh(f"git add -f .agent/handoff/{snapshot}; git commit -qm 'Hand off'")


def start_branch(workspace, name, edited="src/cart.py", snapshot=SNAPSHOT):
    """One commit of work on top of `main`, and then its handoff, unless `snapshot` is None."""
    workspace.git("checkout", "-qb", name, "main")
    workspace.commit(f"Work on {name}", edited)
    if snapshot:
        commit_handoff(workspace, snapshot)


def merge_a_later_handoff_into_main(workspace):
    """It is of the same task as `SNAPSHOT`, and newer."""
    start_branch(workspace, "other", "docs/guide.md", LATER_SNAPSHOT)
    workspace.sh("git checkout -q main; git merge -q --no-ff other")
