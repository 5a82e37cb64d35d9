"""Build a few real, throwaway repositories for `pickup serve --demo`."""

import json
import os
import time
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from handoff_pickup.git.runner import GitRunner
from handoff_pickup.pathnames import HANDOFF_FOLDER
from handoff_pickup.settings import Settings

_CART = "def total(lines):\n    return round(sum(line.price * line.count for line in lines), 2)\n"
_FILES = {
    "README.md": "# Shop\n",
    "src/cart.py": _CART,
    "src/money.py": "Money = float\n",
    "tests/test_cart.py": "from src.cart import total\n",
}
_HANDOFF = """\
---
handoff_version: {version}
created: "{created}"
snapshot: {snapshot}
workspace: {folder}
source_agent: demo
task: {task}
git: {{ branch: main, head: {head}, dirty: {dirty} }}
transcript: {transcript}
---
# Handoff: {task}

## Goal
Make the cart's total match the invoice to the cent.

## Spec & Baseline
| Requirement | Status | Evidence |
| --- | --- | --- |
| Amounts are exact | ✅ done | `src/money.py` |
| Discounts are spread over the lines | 🚧 in progress | `src/cart.py` |
| A mixed-currency cart is tested | ⏳ to do | |

## Key Files & Working Set
- `src/cart.py`: the total
- `src/money.py`: the amount type
- `tests/test_cart.py`: regression cases

## Completed
- `src/money.py` holds the one amount type.

## Decisions & Dead Ends
- **Decision**: round each line, then add, as the invoice does.
- **Dead end**: rounding only the sum, which is still a cent off.

## Next Steps
- Stop point: `src/cart.py:2`, where discounts are not handled yet
- [x] Reproduce the error
- [ ] Spread the discount over the lines in `src/cart.py`
- [ ] Add a mixed-currency case to `tests/test_cart.py`

## Verification
- `pytest tests/test_cart.py -q`
"""
_PLAIN_HANDOFF = """\
# Handoff

## Goal
Make the cart's total match the invoice to the cent.

## What did not work
- Rounding only the sum, which is still a cent off.

## Next steps
1. Spread the discount over the lines in `src/cart.py`.
2. Add a mixed-currency case to `tests/test_cart.py`.
"""


class _Shop:
    """A small repository with one commit."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        for path, text in _FILES.items():
            self.write(path, text)
        self.git("init", "-q", "--initial-branch=main")
        self.commit("Start the shop")

    def git(self, *arguments: str) -> str:
        no_user_settings = dict.fromkeys(("GIT_CONFIG_GLOBAL", "HOME", "XDG_CONFIG_HOME"), os.devnull)
        no_user_settings["GIT_CONFIG_NOSYSTEM"] = "1"
        author = {"user.name": "Pickup demo", "user.email": "demo@example.com"}
        runner = GitRunner(Settings.git_timeout_seconds)
        return runner.run(str(self.folder), arguments, no_user_settings, author).text

    def write(self, path: str, text: str) -> None:
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text, encoding="utf-8")

    def commit(self, message: str) -> None:
        self.git("add", "-A")
        self.git("commit", "-q", "-m", message)

    def hand_off(self, task: str, transcript: Path, version: int = 1, hours_ago: int = 0) -> None:
        created = datetime.now().astimezone() - timedelta(hours=hours_ago)
        snapshot = f"{created:%y%m%d-%H%M}-{task}.md"
        text = _HANDOFF.format(
            version=version,
            created=created.isoformat(timespec="seconds"),
            snapshot=snapshot,
            folder=self.folder,
            task=task,
            head=self.git("rev-parse", "--short", "HEAD"),
            dirty=json.dumps(bool(self.git("status", "--porcelain"))),
            transcript=transcript,
        )
        for name, content in ((".gitignore", "*\n"), (snapshot, text), ("latest.md", text)):
            self.write(f"{HANDOFF_FOLDER}/{name}", content)


def build_demo(folder: str, settings: Settings) -> Settings:
    """Make the repositories in `folder`. Return settings that serve them, with a store of their own."""
    root = Path(folder, "workspaces")
    transcript = Path(folder, "transcripts", "session.jsonl")
    _write_transcript(transcript)
    _make_workspaces(root, transcript)
    return replace(
        settings,
        root=str(root),
        host_root=None,
        transcript_root=str(transcript.parent),
        host_transcript_root=None,
        state_dir=os.path.join(folder, "state"),
        database_url=None,
    )


def _write_transcript(path: Path) -> None:
    messages = ["The total is wrong for mixed carts.", "Rounding the sum gives 10.01, one cent too many."]
    path.parent.mkdir()
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in messages), encoding="utf-8")


def _make_workspaces(root: Path, transcript: Path) -> None:
    """Make the six workspaces, each named after what its verdict shows."""
    _Shop(root / "consistent").hand_off("cart-totals", transcript)
    _Shop(root / "later-version").hand_off("new-shape", transcript, version=2)

    drifted = _Shop(root / "drifted")
    drifted.hand_off("cart-totals", transcript)
    drifted.write("src/cart.py", _CART.replace("lines):", "lines, currency):"))
    drifted.commit("Pass the currency to total()")

    plain = _Shop(root / "plain")  # an ordinary committed file, which says nothing about Git
    plain.write("HANDOFF.md", _PLAIN_HANDOFF)
    plain.commit("Hand off")
    plain.write("src/cart.py", _CART.replace("lines):", "lines, currency):"))
    plain.commit("Pass the currency to total()")

    unrelated = _Shop(root / "unrelated")
    unrelated.hand_off("cart-totals", transcript)
    unrelated.write("README.md", "# Shop\n\nOpen all hours.\n")
    unrelated.commit("Give the opening hours")

    half_done = _Shop(root / "half-done")
    half_done.hand_off("spread-discounts", transcript, hours_ago=3)
    half_done.write("src/money.py", "from decimal import Decimal\n\nMoney = Decimal\n")
    half_done.write(
        "src/cart.py",
        "def total(lines, discount):\n    return sum(round(line.amount, 2) for line in lines)\n",
    )
    time.sleep(0.02)  # a tick of the file system's clock, so that the work is older than its handoff
    half_done.hand_off("spread-discounts", transcript)


def calls_to_try(url: str, token: str | None) -> str:
    curl = 'curl -H "Authorization: Bearer $PICKUP_TOKEN"' if token else "curl"
    return f"""\
Pickup is serving six throwaway repositories. Open {url}/ or try:

  {curl} '{url}/v1/pickup?workspace=consistent&immediate=true'
  {curl} '{url}/v1/pickup?workspace=drifted'
  {curl} '{url}/v1/pickup?workspace=unrelated&immediate=true&tolerate=unrelated'
  {curl} '{url}/v1/pickup?workspace=later-version'
  {curl} '{url}/v1/changes?workspace=half-done'
  {curl} -H 'Accept: text/markdown' '{url}/v1/summary?workspace=plain&handoff=auto'

The API explorer is at {url}/docs. Ctrl-C stops the server and removes the repositories."""
