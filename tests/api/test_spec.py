import subprocess
import sys
from pathlib import Path

from handoff_pickup.api.spec import spec_yaml
from tests.server import Server

SPEC = Path(__file__).parents[2] / "openapi.yaml"


def test_the_committed_spec_is_current_and_is_the_one_served(client):
    assert SPEC.read_text() == spec_yaml(), "run `make openapi`"
    assert client.get("/openapi.yaml").text == spec_yaml()


def test_schemathesis_finds_no_disagreement(tmp_path):
    # With `If-None-Match: *`, a request takes all of its `wait`, and Schemathesis would time out.
    with Server("--demo", token="sesame", workers=1, limits={"WAIT_SECONDS": 1}) as server:
        command = [
            *(
                Path(sys.executable).with_name("schemathesis"),
                f"--config-file={SPEC.with_name('schemathesis.toml')}",
            ),
            *("run", f"{server.url}/openapi.yaml"),
            *("--header=Authorization: Bearer sesame", "--checks=all", "--seed=1", "--max-examples=5"),
            *("--phases=examples,coverage,fuzzing", "--generation-database=none", "--no-color"),
        ]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:]
