"""A real `pickup serve`, on a port of its own."""

import http.client
import json
import multiprocessing
import os
import re
import runpy
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlencode

from handoff_pickup import limits

PROGRAM = str(Path(sys.executable).with_name("pickup"))
# As in the image, so that the benchmarks measure its memory. Your own GLIBC_TUNABLES replace them.
HEAP_SETTINGS = "glibc.malloc.arena_max=1:glibc.malloc.tcache_count=0"

# Importing these is most of a server's start. Not among them: prometheus_client, which reads the
# environment when it is imported, and Pickup's modules that hold state or read `limits`.
_PRELOADED = [
    *("alembic.command", "apispec.ext.marshmallow", "cachetools", "click", "flask", "git", "pytest"),
    *("gunicorn.app.base", "gunicorn.workers.gthread", "sqlalchemy.dialects.sqlite", "structlog", "yaml"),
    *("handoff_pickup.handoff.parse", "handoff_pickup.verdict.context", "tests.server"),
]
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(_PRELOADED)


def pickup(*arguments, env=None, **options):
    command = [PROGRAM, *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | (env or {}), capture_output=True, text=True, timeout=100, **options
    )


def eventually(check, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


class _Fork(_FORKS.Process):
    """The `pickup` command in a fork of an interpreter that has the libraries loaded. It acts as a Popen."""

    def __init__(self, arguments, env, output, log, limits):
        super().__init__()
        self._inputs = arguments, env, output, log, limits
        self.start()

    def run(self):
        arguments, env, output, log, new_limits = self._inputs
        os.setsid()
        os.environ.clear()
        os.environ.update(env)
        tempfile.tempdir = None
        for number, path in ((1, output), (2, log)):
            with path.open("w") as file:
                os.dup2(file.fileno(), number)
        vars(limits).update(new_limits)
        sys.argv = [PROGRAM, *arguments]
        runpy.run_path(PROGRAM, run_name="__main__")

    def poll(self):
        return self.exitcode

    def wait(self, timeout=None):
        self.join(timeout)
        return self.exitcode

    def send_signal(self, number):
        os.kill(self.pid, number)


class Server:
    forks = False  # the tests turn this on, and the benchmarks measure the command as users start it

    def __init__(self, *arguments, user=None, limits=None, fresh=False, **settings):
        """Start `pickup serve`, with `settings` as its PICKUP_* variables.

        `limits` replaces values of `handoff_pickup.limits`, so that a test need not wait for a deadline.
        `fresh` starts a new interpreter, for a test of how the process itself starts or ends.
        """
        self._scratch = tempfile.TemporaryDirectory()
        self._output = Path(self._scratch.name, "stdout")
        self._log = Path(self._scratch.name, "stderr")
        self.temp = Path(self._scratch.name, "temp")
        self.temp.mkdir()
        if user:
            os.chmod(self._scratch.name, 0o755)
            os.chown(self.temp, user, user)
        settings = {"bind": "127.0.0.1:0", "state_dir": Path(self._scratch.name, "state")} | settings
        self.settings = {f"PICKUP_{name.upper()}": str(value) for name, value in settings.items() if value}
        env = {"GLIBC_TUNABLES": HEAP_SETTINGS} | os.environ | self.settings | {"TMPDIR": str(self.temp)}
        with self._output.open("w") as output, self._log.open("w") as log:
            if limits or (self.forks and not fresh and not user):
                self.process = _Fork(["serve", *arguments], env, self._output, self._log, limits or {})
            else:
                self.process = subprocess.Popen(
                    [PROGRAM, "serve", *arguments],
                    env=env,
                    stdout=output,
                    stderr=log,
                    start_new_session=True,
                    user=user,
                    group=user,
                )

    def __enter__(self):
        def port():
            assert self.process.poll() is None, self.log
            return re.search(r"Listening at: http://127.0.0.1:(\d+)", self.log)

        self.port = int(eventually(port)[1])
        self.url = f"http://127.0.0.1:{self.port}"
        self.call("GET", "/livez")
        return self

    def __exit__(self, *_):
        self.kill()
        self._scratch.cleanup()

    def kill(self):
        self.process.kill()  # a fork that has only just started leads no group yet
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def log(self):
        return self._log.read_text()

    @property
    def output(self):
        return self._output.read_text()

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def call(self, method, path, body=None, headers=None, **query):
        """The status and the body, on a new connection, which any worker may take."""
        with closing(self.connect()) as connection:
            headers = {"Content-Type": "application/json"} | (headers or {})
            path += f"?{urlencode(query)}" if query else ""
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            text = response.read().decode()
        is_json = text and "json" in response.getheader("Content-Type", "")
        return response.status, json.loads(text) if is_json else text

    def verdict(self, **query):
        status, body = self.call("GET", "/v1/pickup", **query)
        assert status == 200, body
        return body
