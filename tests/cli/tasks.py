"""Hand tasks off with the real command, and list them."""

import json

from tests.builder import Workspace
from tests.cli.running import run

PLAIN = "# Guide\n\n## Next steps\n- Rewrite `docs/guide.md`\n"
BODY = """\
## Goal
Get {task} to work.

## Key Files & Working Set
- `src/cart.py`: half-done

## Completed
- The plan.

## Decisions & Dead Ends
- **Dead end**: rounding only the sum.

## Next Steps
{steps}

## Verification
- `pytest -q`
"""


def hand_off(workspace, task, steps=None):
    body = BODY.format(task=task, steps=steps or f"- [ ] Write the test of {task}")
    result = run("write", workspace.path, "--task", task, input=body)
    assert result.returncode == 0, result.stderr


def worktree(workspace, branch, *options):
    path = workspace.path.with_name(f"{workspace.path.name}-{branch}")
    workspace.git("worktree", "add", "-q", path, *options, branch)
    return Workspace(path)


def items(folder, *arguments):
    result = run("tasks", "--format", "json", *arguments, cwd=folder)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["items"]


def listed(workspace):
    return [(each["task"], each["status"], each["branch"]) for each in items(workspace.path, "--all")]
