"""A request, and so its token, goes to the host that the user named and to no other."""

import json

from tests.cli.running import run, stand_in
from tests.mcp.agent import agent_in
from tests.server import pickup


def test_no_command_uses_a_proxy(service, served, monkeypatch):
    served.hand_off()
    with stand_in(502) as (proxy, requests):
        for name, value in {"http_proxy": proxy, "no_proxy": "", "NO_PROXY": ""}.items():
            monkeypatch.setenv(name, value)
        assert pickup("check", served.path.name, "--url", service.url).returncode == 0
        before = service.log.count("/v1/resolve")
        pickup("hook", env={"PICKUP_URL": service.url}, input=json.dumps({"cwd": str(served.path)}))
        assert service.log.count("/v1/resolve") > before
        with agent_in(service.root, "--url", service.url, root=served.path) as agent:
            assert agent.quoted("handoffs")["total"] == 1
    assert requests == []


def test_a_redirect_is_not_followed():
    with stand_in(502) as (elsewhere, requests), stand_in(302, Location=elsewhere) as (url, _):
        done = run("check", "shop", "--url", url, env={"PICKUP_TOKEN": "sesame"})
    assert (done.returncode, requests) == (3, [])
    assert "HTTP 302" in done.stdout + done.stderr
