"""Hands a workspace to an agent of your choice, holding a claim for as long as it runs.

    python examples/orchestrator.py shop -- my-agent --its-flags

The command gets the context on standard input. Needs only Python; PICKUP_TOKEN is sent if it is set.
"""

import argparse
import getpass
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
import uuid
from contextlib import suppress
from typing import Any


class Refused(Exception):
    pass


def call(url: str, body: object = None, method: str = "POST", headers: dict[str, str] | None = None) -> Any:
    """Retries what may pass by itself. Every call made here is safe to repeat."""
    headers = {"Content-Type": "application/json"} | (headers or {})
    if token := os.environ.get("PICKUP_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    request = urllib.request.Request(url, json.dumps(body).encode() if body else None, headers, method=method)
    for pause in (0, 1, 2):
        time.sleep(pause)
        try:
            with urllib.request.urlopen(request, timeout=30) as response:
                text = response.read().decode()
                return json.loads(text) if text.startswith("{") else text
        except urllib.error.HTTPError as error:
            if error.code < 500:
                raise Refused("{code}: {detail}".format(**json.load(error))) from None
            cause: OSError = error
        except OSError as error:
            cause = error
    raise Refused(f"{url.partition('/v1/')[0]} is not answering: {cause}")


def run_while_held(command: list[str], context: str, claim_url: str, fence: int, ttl: int) -> int:
    with tempfile.TemporaryFile() as stdin:
        stdin.write(context.encode())
        stdin.seek(0)
        agent = subprocess.Popen(command, stdin=stdin, env=os.environ | {"CLAIM_FENCE": str(fence)})
    try:
        while True:
            try:
                return agent.wait(ttl / 3)
            except subprocess.TimeoutExpired:
                call(f"{claim_url}/renew")
    finally:  # without the claim, the agent must not go on
        agent.kill()
        agent.wait()


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    parser.add_argument("--ttl", type=int, default=900, help="seconds that the claim lasts between renewals")
    parser.add_argument("--immediate", action="store_true", help="do not ask if nothing has changed")
    parser.add_argument("workspace")
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()
    api, inputs = f"{arguments.url}/v1", {"workspace": arguments.workspace, "immediate": arguments.immediate}

    verdict = call(f"{api}/pickup", inputs)
    print(verdict["summary"]["brief"], flush=True)
    if verdict["decision"] == "blocked":
        return 1
    request = inputs | {"holder": f"orchestrator-{os.getpid()}", "state_id": verdict["state_id"]}
    if verdict["decision"] == "confirm":
        print("Dispatch the agent? [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            return 1
        request["confirmed_by"] = getpass.getuser()

    request["ttl_seconds"] = arguments.ttl
    claim = call(f"{api}/claims", request, headers={"Idempotency-Key": str(uuid.uuid4())})
    claim_url = f"{api}/claims/{claim['id']}"
    try:
        # The person has said yes, so the agent need not ask again unless something is amiss.
        asking = inputs | {"claim": claim["id"], "immediate": True}
        context = call(f"{api}/summary", asking, headers={"Accept": "text/markdown"})
        if "confirmed_by" in request:
            context += "\nThe user has read the brief for this state and confirmed it. You may start.\n"
        return run_while_held(arguments.command, context, claim_url, claim["fence"], arguments.ttl)
    finally:
        with suppress(Refused):  # then it expires
            call(claim_url, method="DELETE")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        sys.exit(main())
    except (Refused, OSError) as error:
        sys.exit(str(error))
