"""What `pickup check` reports, and still passes."""

import pytest

from handoff_pickup.cli.output import FORMATS
from tests.cli.running import run

FINISHED = "## Next steps\n- [x] Round `src/cart.py`\n"
BLOCKED = "## Blockers\n- Waiting for sign-off.\n\n## Next steps\n- [ ] Round `src/cart.py`\n"
UNCLEAR = "Status: amber\n\n## Next steps\n- [ ] Round `src/cart.py`\n"


@pytest.mark.parametrize(
    ("text", "code", "remedy"),
    [
        (FINISHED, "task_finished", "nothing to take over"),
        (BLOCKED, "task_blocked", "clear the blocker"),
        (UNCLEAR, "task_unclear", "cannot tell whether"),
    ],
)
def test_a_finished_blocked_or_unclear_task_is_a_notice_in_every_format(service, served, text, code, remedy):
    served.write("HANDOFF.md", text)
    served.commit()
    for flags in [["--format", name] for name in FORMATS] + [["--url", service.url]]:
        done = run("check", served.path.name, "--handoff", "auto", *flags, cwd=service.root)
        assert done.returncode == 0, done.stdout
        assert all(words in done.stdout.lower() for words in (code, remedy, "baseline_inferred"))
    assert f"notice {code}: " in done.stdout
