"""`pickup check --allow-missing`."""

import json

import pytest

from tests.server import Server, pickup


def test_every_format_says_that_there_is_no_handoff(shop):
    for name in ("text", "github", "junit", "json"):
        done = pickup("check", shop.path, "--allow-missing", "--format", name)
        assert (done.returncode, "no_handoff" in done.stdout) == (0, True)
    assert json.loads(done.stdout)["handoff"] is None


@pytest.mark.parametrize(
    ("script", "arguments", "exit_code"),
    [
        ("rm -r .agent", ["--handoff", "auto"], 0),
        ("echo x > src/cart.py", [], 1),
        ("rm -r .agent", ["nowhere"], 3),
        ("rm -r .agent", ["--handoff", "HANDOFF.md"], 3),
        ("rm -r .agent", ["--expect-head", "0000000"], 3),
        ("rm .agent/handoff/latest.md", [], 3),
        ("mv .agent/handoff/latest.md HANDOFF.md; rm -r .agent", [], 3),
        ("rm .agent/handoff/*; mkdir .agent/handoff/latest.md", [], 3),
        ("rm .agent/handoff/*; ln -s gone.md .agent/handoff/latest.md", [], 3),
        ("", ["src"], 3),
    ],
)
def test_only_a_workspace_with_no_handoff_at_all_counts_as_missing(shop, script, arguments, exit_code):
    shop.hand_off()
    shop.sh(script)
    assert pickup("check", "--allow-missing", *arguments, cwd=shop.path).returncode == exit_code


def test_against_a_service(shop, root):
    with Server(root=root) as server:

        def check(*arguments):
            return pickup("check", "--allow-missing", "--url", server.url, *arguments)

        done = check("shop", "--expect-head", shop.git("rev-parse", "HEAD"))
        assert (done.returncode, done.stdout.splitlines()[0]) == (0, "PASS shop: no handoff")
        assert check("shop", "--expect-head", "0000000").returncode == check("nowhere").returncode == 3
        shop.hand_off()
        shop.sh("rm .agent/handoff/latest.md")
        assert check("shop").returncode == 3
        shop.sh("rm -r .agent; ln -s gone .agent")
        assert check("shop").returncode == 3
        shop.sh("rm .agent")
        server.kill()
        assert check("shop").returncode == 3
