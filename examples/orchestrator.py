"""Hand workspaces to an agent of your choice, holding a claim for as long as it runs.

One workspace, with a question to you if Pickup wants a person's yes:

    python examples/orchestrator.py shop -- my-agent --its-flags

Every workspace, unattended, until it is stopped:

    python examples/orchestrator.py --fleet --immediate --first blog task.md -- my-agent --its-flags

The command gets the context on standard input, the workspace's name in CLAIM_WORKSPACE and the claim's
number in CLAIM_FENCE. Exit code 0 is recorded as `done`, and any other as `failed`.
Needs only Python; PICKUP_TOKEN is sent if it is set.
"""

import argparse
import getpass
import hashlib
import http.client
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

Json = dict[str, Any]

PAGE_SIZE = 500
WAIT_SECONDS = 60  # how long Pickup holds a request while nothing changes
SHORT_PATIENCE_SECONDS = 2  # how long to retry while somebody waits for this program to end
RENEW_AFTER = 1 / 3  # of the time that a claim lasts
GRACE_SECONDS = 5  # between asking an agent to end and killing it

stopping = threading.Event()
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # a proxy would see the token


def log(message: str) -> None:
    sys.stderr.write(f"{time.strftime('%H:%M:%S')} {message}\n")


# Talking to Pickup


class Refused(Exception):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Unavailable(Refused):
    """No answer, or a server error. The same request may succeed later."""

    def __init__(self, message: str, retry_after: str = "") -> None:
        super().__init__(message)
        self.pause_seconds = int(retry_after) if retry_after.isdecimal() else 1


@dataclass(frozen=True)
class Reply:
    body: Any  # None after a 304
    etag: str


@dataclass(frozen=True)
class Api:
    url: str
    patience_seconds: float  # how long `call` goes on trying

    def send(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        headers: Json | None = None,
        timeout: float = 30,
    ) -> Reply:
        headers = {"Content-Type": "application/json"} | (headers or {})
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(f"{self.url}/v1/{path}", data, headers, method=method)
        if token := os.environ.get("PICKUP_TOKEN"):
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        try:
            with direct.open(request, timeout=timeout) as response:
                text = response.read().decode()
                is_json = response.headers.get_content_type() == "application/json"
                return Reply(json.loads(text) if text and is_json else text, response.headers.get("ETag", ""))
        except urllib.error.HTTPError as error:
            if error.code == 304:
                return Reply(None, error.headers["ETag"])
            raise self._refusal(error) from None
        except (OSError, http.client.HTTPException) as error:
            raise Unavailable(f"{self.url} is not answering: {error}") from None

    def _refusal(self, error: urllib.error.HTTPError) -> Refused:
        if error.code >= 500:
            return Unavailable(f"{self.url} is not answering: {error}", error.headers.get("Retry-After", ""))
        if error.headers.get_content_type() == "application/problem+json":
            return Refused("{code}: {detail}".format(**json.load(error)), error.code)
        return Refused(f"{self.url}: {error}", error.code)

    def call(self, method: str, path: str, body: Json | None = None, headers: Json | None = None) -> Any:
        """Retry what may pass by itself. Every call made here is safe to repeat."""
        started = time.monotonic()
        while True:
            try:
                return self.send(method, path, body, headers).body
            except Unavailable as error:
                patience = SHORT_PATIENCE_SECONDS if stopping.is_set() else self.patience_seconds
                if time.monotonic() - started > patience:
                    raise
                time.sleep(error.pause_seconds)

    def get(self, path: str, **query: object) -> Any:
        return self.call("GET", f"{path}?{urlencode(query)}")

    def claims_on(self, workspace: str) -> Iterator[Json]:
        """Yield the workspace's claims, newest first. Its working tree's history may hold others'."""
        cursor: Json = {}
        while True:
            page = self.get("claims", workspace=workspace, **cursor)
            for claim in page["items"]:
                if claim["workspace"] == workspace:
                    yield claim
            if not page["next_cursor"]:
                return
            cursor = {"cursor": page["next_cursor"]}


# Running one agent


class Claim:
    """A claim. Making it takes it, and leaving its `with` block releases it with the agent's outcome."""

    def __init__(self, api: Api, request: Json, ttl: int) -> None:
        request = {"holder": f"orchestrator-{os.getpid()}", "ttl_seconds": ttl} | request
        self._renewed_at = time.monotonic()
        claim = api.call("POST", "claims", request, {"Idempotency-Key": str(uuid.uuid4())})
        self.id, self.workspace, self.fence = claim["id"], claim["workspace"], claim["fence"]
        self.outcome: str | None = None
        self._api, self._ttl = api, ttl

    def __enter__(self) -> "Claim":
        return self

    def __exit__(self, *_: object) -> None:
        query = f"?outcome={self.outcome}" if self.outcome else ""
        try:
            self._api.call("DELETE", f"claims/{self.id}{query}")
        except Refused as error:
            log(f"{self.workspace}: the claim is left to expire: {error}")

    def context(self) -> str:
        asking = {"workspace": self.workspace, "claim": self.id, "immediate": True}
        return str(self._api.call("POST", "summary", asking, {"Accept": "text/markdown"}))

    def keep(self) -> None:
        """Renew the claim if that is due. Raise if the claim is lost, or is about to be."""
        now = time.monotonic()
        if now < self._renewed_at + self._ttl * RENEW_AFTER:
            return
        give_up_at = self._renewed_at + self._ttl * 0.9  # in time to stop the agent
        try:
            self._api.send("POST", f"claims/{self.id}/renew", timeout=min(max(give_up_at - now, 1), 5))
            self._renewed_at = now
        except Unavailable as error:
            seconds_left = give_up_at - time.monotonic()
            if seconds_left <= 0:
                raise
            stopping.wait(min(error.pause_seconds, seconds_left))


def run_agent(command: list[str], context: str, claim: Claim, *, unattended: bool) -> int:
    """Run the agent. An unattended one gets its own process group, so that its children end with it."""
    claim.keep()  # getting the context may have taken long
    environment = os.environ | {"CLAIM_WORKSPACE": claim.workspace, "CLAIM_FENCE": str(claim.fence)}
    with tempfile.TemporaryFile() as stdin:
        stdin.write(context.encode())
        stdin.seek(0)
        agent = subprocess.Popen(command, stdin=stdin, env=environment, start_new_session=unattended)
    claim.outcome = "failed"  # unless it runs to its end and succeeds
    try:
        while not stopping.is_set():
            with suppress(subprocess.TimeoutExpired):
                if agent.wait(0.1) == 0:
                    claim.outcome = "done"
                return agent.returncode
            claim.keep()
        signal_group(agent.pid, signal.SIGTERM)
        deadline = time.monotonic() + GRACE_SECONDS
        while agent.poll() is None and time.monotonic() < deadline:
            claim.keep()
            time.sleep(0.1)
        return 128 + signal.SIGTERM
    finally:  # without the claim, the agent must not go on
        if unattended:
            signal_group(agent.pid, signal.SIGKILL)
        agent.kill()
        agent.wait()


def signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # all of them have ended
        os.killpg(leader, number)


def run_one(arguments: argparse.Namespace) -> int:
    api = Api(arguments.url, SHORT_PATIENCE_SECONDS)
    request = {"workspace": arguments.workspace, "immediate": arguments.immediate}
    verdict = api.call("POST", "pickup", request)
    print(verdict["summary"]["brief"], flush=True)
    if verdict["decision"] == "blocked":
        return 1
    if verdict["decision"] == "confirm":
        print("Dispatch the agent? [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            return 1
        request["confirmed_by"] = getpass.getuser()
    with Claim(api, request | {"state_id": verdict["state_id"]}, arguments.ttl) as claim:
        return run_agent(arguments.command, claim.context(), claim, unattended=False)


# Looping over the fleet


class Page:
    """One page of the fleet. A thread waits for its changes, and starts a Page for the one that follows."""

    def __init__(self, api: Api, query: Json, news: threading.Event) -> None:
        self._api, self._query, self._news = api, query, news
        self._rows: list[Json] = []
        self._next: Page | None = None
        self._next_cursor: str | None = None
        self._error: Exception | None = None
        self._is_wanted = True
        threading.Thread(target=self._follow, daemon=True).start()

    def rows(self) -> list[Json]:
        """Return the rows of this page and all later ones."""
        if self._error:
            raise self._error
        following = self._next
        return self._rows + (following.rows() if following else [])

    def _follow(self) -> None:
        etag = ""
        try:
            while self._is_wanted:
                reply = self._wait_for_change(etag)
                etag = reply.etag
                if reply.body is not None:
                    self._rows = reply.body["items"]
                    self._continue_at(reply.body["next_cursor"])
                    self._news.set()
        except Exception as error:
            self._error = error  # such as a wrong token; `rows` raises it, which ends the loop
        self._continue_at(None)

    def _wait_for_change(self, etag: str) -> Reply:
        path, has_complained = f"workspaces?{urlencode(self._query)}", False
        while True:
            try:
                return self._api.send("GET", path, None, {"If-None-Match": etag}, WAIT_SECONDS + 30)
            except Unavailable as error:
                if not has_complained:
                    log(f"{error}. Trying again until it answers.")
                has_complained = True
                time.sleep(error.pause_seconds)

    def _continue_at(self, cursor: str | None) -> None:
        if cursor == self._next_cursor:
            return
        if self._next:
            self._next._is_wanted = False
        self._next_cursor = cursor
        self._next = Page(self._api, self._query | {"cursor": cursor}, self._news) if cursor else None


class Fleet:
    """Give each workspace that is ready a thread, which claims it and runs the agent."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self._api = Api(arguments.url, patience_seconds=arguments.ttl)
        self._first_tasks = {name: Path(file).read_text(encoding="utf-8") for name, file in arguments.first}
        self._threads: dict[str, threading.Thread] = {}
        self._last_errors: dict[str, str] = {}

    def run(self) -> None:
        news = threading.Event()
        query = {"immediate": self._arguments.immediate, "limit": PAGE_SIZE, "wait": WAIT_SECONDS}
        for workspace in self._first_tasks:
            self._api.get("state", workspace=workspace)  # a misspelt name ends the loop before it starts
        pages = Page(self._api, query, news)
        try:
            while True:
                for workspace, task in list(self._first_tasks.items()):
                    self._start(workspace, partial(self._run_first_agent, workspace, task))
                for row in pages.rows():
                    if row["decision"] == "proceed":
                        self._start(row["workspace"], partial(self._run_next_agent, row))
                news.wait(2)  # also without news, to try again what was refused
                news.clear()
        finally:
            stopping.set()
            for thread in self._threads.values():
                thread.join()

    def _start(self, workspace: str, work: Callable[[], None]) -> None:
        def work_or_say_why_not() -> None:
            try:
                work()
            except (Refused, OSError) as error:
                if self._last_errors.get(workspace) != str(error):
                    log(f"{workspace}: {error}")
                self._last_errors[workspace] = str(error)

        self._threads = {name: thread for name, thread in self._threads.items() if thread.is_alive()}
        if workspace not in self._threads:
            thread = threading.Thread(target=work_or_say_why_not)
            thread.start()
            self._threads[workspace] = thread

    def _run_next_agent(self, row: Json) -> None:
        # Without `immediate`, Pickup refuses the claim if the approval has been withdrawn.
        request = {"workspace": row["workspace"], "state_id": row["state_id"]}
        self._dispatch(request | {"immediate": not row["approved_by"]}, Claim.context)

    def _run_first_agent(self, name: str, task: str) -> None:
        # The holder's name stands for the task, so the history tells whether this task has been tried.
        holder = f"orchestrator-first-{hashlib.sha256(task.encode()).hexdigest()[:12]}"
        state = self._api.get("state", workspace=name)
        workspace = state["workspace"]
        # If another attempt ends after `state` was read, Pickup refuses the claim.
        was_tried = any(claim["holder"] == holder for claim in self._api.claims_on(workspace))
        if was_tried or self._has_handoff(workspace):
            log(f"{workspace}: gets no first agent, as it has a handoff or this task has been tried")
        else:
            request = {"workspace": workspace, "handoff": "none", "state_id": state["state_id"]}
            self._dispatch(request | {"holder": holder}, lambda _: task)
        self._first_tasks.pop(name, None)

    def _has_handoff(self, workspace: str) -> bool:
        try:
            self._api.get("pickup", workspace=workspace)
        except Refused as error:
            if error.status != 404:
                raise
            return False
        return True

    def _dispatch(self, request: Json, context_for: Callable[[Claim], str]) -> None:
        with Claim(self._api, request, self._arguments.ttl) as claim:
            if stopping.is_set():
                return
            self._last_errors.pop(claim.workspace, None)
            log(f"{claim.workspace}: starting the agent")
            code = run_agent(self._arguments.command, context_for(claim), claim, unattended=True)
            log(f"{claim.workspace}: {claim.outcome}, with exit code {code}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        usage="%(prog)s [options] (WORKSPACE | --fleet) -- COMMAND ...",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    parser.add_argument("--ttl", type=int, default=900, help="seconds that the claim lasts between renewals")
    parser.add_argument("--immediate", action="store_true", help="do not ask if nothing has changed")
    parser.add_argument("--fleet", action="store_true", help="serve every workspace, until stopped")
    parser.add_argument(
        "--first",
        nargs=2,
        action="append",
        default=[],
        metavar=("WORKSPACE", "FILE"),
        help="with --fleet: give the task in FILE to a first agent, in a workspace that has no handoff",
    )
    if not parser.parse_known_args()[0].fleet:
        parser.add_argument("workspace")
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()
    if arguments.first and not arguments.fleet:
        parser.error("--first needs --fleet")
    if arguments.fleet and not shutil.which(arguments.command[0]):  # it would use up every task's one try
        parser.error(f"there is no command {arguments.command[0]}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    if not arguments.fleet:
        return run_one(arguments)
    signal.signal(signal.SIGINT, lambda *_: sys.exit(130))
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under `nohup`
        signal.signal(signal.SIGHUP, lambda *_: sys.exit(129))
    Fleet(arguments).run()
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Refused, OSError, UnicodeError) as error:
        sys.exit(str(error))
