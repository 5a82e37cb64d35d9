"""The real example, with a scripted agent, against a real gunicorn."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.builder import Workspace
from tests.server import Server, eventually

EXAMPLE = Path(__file__).parents[2] / "examples/orchestrator.py"

# Notes its start, and then runs the shell script that the test left for its workspace, if any.
AGENT = """
import json, os, sys, time
folder, root, name = sys.argv[1], sys.argv[2], os.environ["CLAIM_WORKSPACE"]
start = {"workspace": name, "task": os.environ["CLAIM_TASK"], "fence": os.environ["CLAIM_FENCE"]}
start |= {"pid": os.getpid(), "at": time.time()}
with open(f"{folder}/starts", "a") as starts:
    starts.write(json.dumps(start | {"context": sys.stdin.read()}) + "\\n")
if os.path.exists(script := f"{folder}/{name.replace('/', '-')}.sh"):
    os.chdir(f"{root}/{name}")
    os.execvp("sh", ["sh", script])
"""


PLAIN_HANDOFF = """\
# Handoff
Branch: main
HEAD: {head}
Working tree: clean

## Goal
Make the total match the invoice.

## Next steps
- Round each line in `src/cart.py`.
"""


class Scene:
    def __init__(self, server, root, folder):
        self.server, self.root, self.folder = server, root, folder
        self.agent = [sys.executable, "-c", AGENT, folder, root]
        self.loops = []
        self._markers = 0
        (folder / "starts").touch()

    def workspace(self, name, script=None, *, handoff=True):
        workspace = Workspace.make(self.root / name)
        if script:
            self.script(name, script)
        if handoff:
            workspace.hand_off()
        return workspace

    def plain_workspace(self, name, script=None):
        """Its handoff is another tool's."""
        workspace = self.workspace(name, script, handoff=False)
        workspace.write("HANDOFF.md", PLAIN_HANDOFF.format(head=workspace.git("rev-parse", "HEAD")))
        return workspace

    def script(self, name, text):
        (self.folder / f"{name}.sh").write_text(text)

    def first(self, name, task="Write the first post."):
        (self.folder / f"{name}.md").write_text(task)
        return "--first", name, self.folder / f"{name}.md"

    def run(self, *arguments, answer=""):
        command = [sys.executable, EXAMPLE, "--url", self.server.url, *arguments]
        return subprocess.run(command, input=answer, capture_output=True, errors="replace", timeout=100)

    def loop(self, *options, **constants):
        """`constants` replace those at the top of the example."""
        program = [EXAMPLE]
        if constants:
            program = ["-c", f"import orchestrator as it; vars(it).update({constants}); it.main()"]
        command = [sys.executable, "-B", *program, "--url", self.server.url, "--fleet", *options]
        with (self.folder / "log").open("a") as log:
            self.loops.append(subprocess.Popen([*command, "--", *self.agent], stderr=log, cwd=EXAMPLE.parent))
        return self.loops[-1]

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def starts(self, name):
        lines = (self.folder / "starts").read_text().split("\n")[:-1]
        return [start for start in map(json.loads, lines) if start["workspace"] == name]

    def claims(self, name):
        """Oldest first."""
        claims = self.server.call("GET", "/v1/claims", workspace=name)[1]["items"]
        return [claim for claim in reversed(claims) if claim["workspace"] == name]

    def endings(self, name):
        return [claim["outcome"] or claim["status"] for claim in self.claims(name)]

    def await_endings(self, name, *endings):
        eventually(lambda: self.endings(name) == list(endings))

    def approve(self, name, **choice):
        state_id = self.server.verdict(workspace=name, **choice)["state_id"]
        body = {"workspace": name, "state_id": state_id, "approved_by": "Ada"} | choice
        assert self.server.call("POST", "/v1/approvals", body)[0] == 201

    def let_the_loop_look(self):
        """Once a new workspace has had its agent, the loop has also passed over all the older ones."""
        self._markers += 1
        name = f"zz-marker-{self._markers}"
        self.workspace(name, "sleep 0.5")
        eventually(lambda: "done" in self.endings(name))


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.fixture
def scene(root, tmp_path):
    with Server(root=root, workers=2, state_dir=tmp_path / "state") as server:
        scene = Scene(server, root, tmp_path)
        yield scene
        for loop in scene.loops:
            loop.terminate()
            loop.wait(60)
    if os.path.exists(tmp_path / "log"):
        print(scene.log)
        assert "Traceback" not in scene.log
