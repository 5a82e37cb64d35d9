"""Run a command in this process, where the process is not the point, and stand in for a faulty service."""

import socket
import threading
from contextlib import chdir, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from subprocess import CompletedProcess

from click.testing import CliRunner

from handoff_pickup.cli.commands import commands


def run(*arguments, cwd=".", env=None, input=None):
    """Take and return the same as `tests.server.pickup`, which starts a process."""
    with chdir(cwd):
        result = CliRunner().invoke(commands, [*map(str, arguments)], input, env, catch_exceptions=False)
    return CompletedProcess(arguments, result.exit_code, result.stdout, result.stderr)


@contextmanager
def stopped_service():
    """Give the URL of a port that is held, but on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@contextmanager
def stand_in(status, body="", **headers):
    """Give the URL of a server that always answers the same, and the list of the requests that reach it."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
