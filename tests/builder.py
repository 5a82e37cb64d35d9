"""Build real workspaces, so that a scenario reads as make, change, expect."""

import os
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

SAMPLES = Path(__file__).parent / "samples"
SNAPSHOT = "261224-1730-cart-totals.md"
FILES = {
    ".gitignore": "build/\n*.log\n",
    "README.md": "# Shop\n",
    "docs/guide.md": "A guide.\n",
    "src/cart.py": "total = 1\n",
    "src/money.py": "cents = 1\n",
    "src/rates/eur.json": "{}\n",
    "tests/test_cart.py": "assert True\n",
}
WORKING_SET = ("src/cart.py", "src/money.py", "src/rates/", "tests/test_cart.py")
HANDOFF = """\
---
handoff_version: 1
created: "2026-12-24T17:30:00+08:00"
snapshot: {snapshot}
workspace: {workspace}
source_agent: test
task: cart-totals
{more}---
# Handoff: cart-totals

## Goal
Make the total match the invoice.

## Key Files & Working Set
{files}

## Completed
- {completed}

## Decisions & Dead Ends
- **Decision**: round each line.
- **Dead end**: rounding only the sum.

## Next Steps
- Stop point: {stop}
- [ ] {step}

## Verification
- `pytest -q`
"""


def tick():
    """Wait until what follows is later than what came before. Linux's file clock may step by 10 ms."""
    time.sleep(0.011)


@cache
def _usual_git_folder(_git_variables):
    """Commit FILES, and return the content of `.git`. A folder's content is None.

    It is made once for each set of Git's variables, since they can change the commit.
    """
    with tempfile.TemporaryDirectory() as folder:
        Workspace.make(folder, commit=False).commit("first")
        return {
            path.relative_to(folder): path.read_bytes() if path.is_file() else None
            for path in sorted(Path(folder).glob(".git/**/*"))
            if path.suffix != ".sample"
        }


class Workspace:
    def __init__(self, path):
        self.path = Path(path)

    @classmethod
    def make(cls, path, *init, files=FILES, git=True, commit=True):
        workspace = cls(path)
        workspace.path.mkdir(parents=True, exist_ok=True)
        is_usual = git and commit and files is FILES and not init and not any(workspace.path.iterdir())
        for name, text in files.items():
            workspace.write(name, text)
        if is_usual:
            workspace._copy_usual_git_folder()
        elif git:
            workspace.git("init", "-q", "-b", "main", *init)
            if commit:
                workspace.commit("first")
        return workspace

    def _copy_usual_git_folder(self):
        variables = frozenset(item for item in os.environ.items() if item[0].startswith("GIT_"))
        (self.path / ".git").mkdir()
        for name, content in _usual_git_folder(variables).items():
            if content is None:
                (self.path / name).mkdir()
            else:
                (self.path / name).write_bytes(content)
        # The index still holds the originals' inodes and times, which Pickup takes as the sign of a copy.
        self.git("update-index", "--refresh")

    def git(self, *arguments, check=True):
        done = subprocess.run(["git", *map(str, arguments)], cwd=self.path, capture_output=True)
        assert not check or done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout).strip()

    def sh(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self.path, check=True, stdout=subprocess.DEVNULL)

    def write(self, name, text="changed\n"):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text, encoding="utf-8")

    def commit(self, message="change", *edited):
        for name in edited:
            self.write(name, f"{message}\n")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)

    def recorded(self, **fields):
        """Return the `git` block as the writer would take it."""
        lines = self.git("status", "--porcelain=v2", "--branch", "-uall").splitlines()
        headers = dict(line.split(" ", 2)[1:] for line in lines if line.startswith("# "))
        branch, head = headers["branch.head"], headers["branch.oid"]
        is_dirty = any(not line.startswith("# ") and ".agent/" not in line for line in lines)
        block = {
            "branch": "HEAD" if branch == "(detached)" else branch,
            "head": '""' if head == "(initial)" else head[:7],
            "dirty": str(is_dirty).lower(),
        } | fields
        return ", ".join(f"{key}: {value}" for key, value in block.items() if value is not None)

    def text(
        self,
        files=WORKING_SET,
        snapshot=SNAPSHOT,
        git=True,
        more="",
        workspace=None,
        completed="`src/money.py` uses Decimal.",
        stop="`src/cart.py:88`, at the discount",
        step="Add a case to `tests/test_cart.py` and write `docs/rounding.md`",
        **fields,
    ):
        return HANDOFF.format(
            snapshot=snapshot,
            workspace=workspace or self.path,
            more=more + (f"git: {{ {self.recorded(**fields)} }}\n" if git else ""),
            files="\n".join(f"- `{name}`: a note" for name in files),
            completed=completed,
            stop=stop,
            step=step,
        )

    def hand_off(self, text=None, snapshot=SNAPSHOT, **options):
        text = self.text(snapshot=snapshot, **options) if text is None else text
        for name, content in ((".gitignore", "*\n"), (snapshot, text), ("latest.md", text)):
            self.write(f".agent/handoff/{name}", content)
        tick()
        return text


def everything_in(folder):
    """Collect the names, bytes and mtimes, `.git` included."""
    return {
        path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in [Path(folder), *Path(folder).rglob("*")]
    }


def codes(part):
    return [finding["code"] for finding in part["findings"]]
