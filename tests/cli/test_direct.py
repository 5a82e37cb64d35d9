"""A request, and so its token, goes to the host that the user named and to no other."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.mcp.agent import agent_in
from tests.server import Server, pickup


@contextmanager
def stand_in(redirect_to=None):
    """Gives its URL, and the list of the requests that reach it."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(302 if redirect_to else 502)
            self.send_header("Location", redirect_to)
            self.end_headers()

        def do_POST(self):
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def test_no_command_uses_a_proxy(root, shop, monkeypatch):
    shop.hand_off()
    with Server(root=root, workers=1, token="sesame") as server, stand_in() as (proxy, requests):
        for name, value in {"http_proxy": proxy, "no_proxy": "", "NO_PROXY": ""}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("PICKUP_TOKEN", "sesame")
        assert pickup("check", "shop", "--url", server.url).returncode == 0
        pickup("hook", env={"PICKUP_URL": server.url}, input=json.dumps({"cwd": str(shop.path)}))
        assert "/v1/resolve" in server.log
        with agent_in(shop.path, "--url", server.url) as agent:
            assert agent.quoted("workspaces")["total"] == 1
    assert requests == []


def test_a_redirect_is_not_followed():
    with stand_in() as (elsewhere, requests), stand_in(redirect_to=elsewhere) as (url, _):
        done = pickup("check", "shop", "--url", url, env={"PICKUP_TOKEN": "sesame"})
    assert (done.returncode, requests) == (3, [])
    assert "HTTP 302" in done.stdout + done.stderr
