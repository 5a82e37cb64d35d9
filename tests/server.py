"""A real `pickup serve`, on a port of its own."""

import http.client
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlencode

PROGRAM = str(Path(sys.executable).with_name("pickup"))
_WITH_LIMITS = """
import json, sys
from handoff_pickup import limits
from handoff_pickup.cli.main import main
vars(limits).update(json.loads(sys.argv.pop(1)))
main()
"""


def pickup(*arguments, env=None, **options):
    command = [PROGRAM, *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | (env or {}), capture_output=True, text=True, timeout=100, **options
    )


def eventually(check, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


class Server:
    def __init__(self, *arguments, user=None, limits=None, **settings):
        """`limits` replaces values of `service.limits`, so that a test need not wait for a deadline."""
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
        with self._output.open("w") as output, self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _WITH_LIMITS, json.dumps(limits), "serve", *arguments]
                if limits
                else [PROGRAM, "serve", *arguments],
                env=os.environ | self.settings | {"TMPDIR": str(self.temp)},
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
        return response.status, json.loads(text) if text and "json" in response.getheader(
            "Content-Type", ""
        ) else text

    def verdict(self, **query):
        status, body = self.call("GET", "/v1/pickup", **query)
        assert status == 200, body
        return body
