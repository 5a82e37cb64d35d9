"""What `pickup check` reports, and still passes."""

import pytest

from handoff_pickup.cli.formats import FORMATS
from tests.server import Server, pickup

FINISHED = "## Next steps\n- [x] Round `src/cart.py`\n"
BLOCKED = "## Blockers\n- Waiting for sign-off.\n\n## Next steps\n- [ ] Round `src/cart.py`\n"


@pytest.mark.parametrize(
    ("text", "code", "remedy"),
    [(FINISHED, "task_finished", "archive it"), (BLOCKED, "task_blocked", "clear the blocker")],
)
def test_a_finished_or_blocked_task_is_a_notice_in_every_format(shop, root, text, code, remedy):
    shop.write("HANDOFF.md", text)
    shop.commit()
    with Server(root=root) as server:
        runs = [["--format", name] for name in FORMATS] + [["--url", server.url]]
        for flags in runs:
            done = pickup("check", "shop", "--handoff", "auto", *flags, cwd=root)
            assert done.returncode == 0, done.stdout
            assert all(words in done.stdout.lower() for words in (code, remedy, "baseline_inferred"))
    assert f"notice {code}: " in done.stdout
