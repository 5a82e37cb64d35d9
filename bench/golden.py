"""Writes what Pickup says about many workspaces, to compare two versions with `diff -r`.

python -m bench.golden FOLDER [HANDOFF_FILE...]

The workspaces are those of the drift scenarios, and one for each sample and each file given.
"""

import json
import os
import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.histories import use_own_git_settings
from tests.builder import SAMPLES, Workspace, tick
from tests.server import Server, pickup
from tests.verdict.test_drift import SCENARIOS

QUERIES = (
    "pickup?immediate=true",
    "pickup?lang=zh&tolerate=unrelated",
    "resolve?",
    "changes?",
    "summary?max_tokens=300",
)
COMMANDS = (["check"], ["check", "--format", "json"], ["brief", "--context"])
MORE_COMMANDS = (["brief"], ["check", "--format", "github"], ["check", "--format", "junit"])
# What differs from run to run.
VARYING = re.compile(
    r'\d{4}-\d\d-\d\dT[\d:.+Z-]+|(?<="state_id": ")\w+|(?<="request_id": ")\w+|(?<="age_seconds": )\d+'
)


def make_workspaces(root, files, see):
    """Returns the commands to run for each name. `see` shows a handoff to the server that keeps records."""
    commands = {}
    for title, (before, after, *_) in SCENARIOS.items():
        shop = Workspace.make(root / re.sub(r"\W+", "-", title))
        shop.sh(before)
        shop.hand_off()
        see(shop.path.name)
        shop.sh(after)
        commands[shop.path.name] = COMMANDS
    for file in files:
        shop = Workspace.make(root / f"file-{file.stem}")
        text = file.read_text()
        shop.hand_off(text) if "handoff_version" in text else shop.write("HANDOFF.md", text)
        tick()
        commands[shop.path.name] = COMMANDS + MORE_COMMANDS
    return commands


def answers(server, name):
    for query in QUERIES:
        yield query, server.call("GET", f"/v1/{query}&workspace={name}&handoff=auto".replace("?&", "?"))
    markdown = {"Accept": "text/markdown"}
    yield "context", server.call("GET", "/v1/summary", headers=markdown, workspace=name, handoff="auto")
    for route in ("state", "handoffs"):
        yield route, server.call("GET", f"/v1/{route}", workspace=name)


def outputs(workspace, commands):
    for command in (*([*each, "--handoff", "auto"] for each in commands), ["hook"]):
        start = json.dumps({"source": "startup", "cwd": str(workspace)})
        done = pickup(*command, cwd=workspace, input=start)
        yield " ".join(command), (done.returncode, done.stdout + done.stderr)


def as_text(body):
    return body if isinstance(body, str) else json.dumps(body, indent=1, ensure_ascii=False)


def main(folder, *more_files):
    Path(folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        use_own_git_settings(Path(scratch, "gitconfig"))
        os.environ.update(GIT_AUTHOR_DATE="2026-01-01T00:00Z", GIT_COMMITTER_DATE="2026-01-01T00:00Z")
        root = Path(tempfile.gettempdir(), "pickup-golden")  # committed handoffs name it, so it must not vary
        root.mkdir()

        def save(name, results):
            parts = (f"== {title}: {status}\n{as_text(body)}\n" for title, (status, body) in results)
            Path(folder, f"{name}.txt").write_text(VARYING.sub("…", "".join(parts)))

        try:
            files = [*sorted(SAMPLES.glob("*.md")), *map(Path, more_files)]
            with Server(root=root) as server:
                commands = make_workspaces(root, files, lambda name: server.verdict(workspace=name))
                for name in commands:
                    save(f"{name}.http", answers(server, name))
                save("fleet", [("all", server.call("GET", "/v1/workspaces", handoff="auto", limit=500))])
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(lambda name: save(name, outputs(root / name, commands[name])), commands))
        finally:
            shutil.rmtree(root)


if __name__ == "__main__":
    main(*sys.argv[1:])
