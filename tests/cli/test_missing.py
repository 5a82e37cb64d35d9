"""`pickup check --allow-missing`."""

import json

import pytest

from tests.cli.running import run, stand_in, stopped_service


def test_every_format_says_that_there_is_no_handoff(shop):
    for name in ("text", "github", "junit", "json"):
        done = run("check", shop.path, "--allow-missing", "--format", name)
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
    assert run("check", "--allow-missing", *arguments, cwd=shop.path).returncode == exit_code


def test_against_a_service(service, served):
    def check(*arguments, url=service.url):
        return run("check", "--allow-missing", "--url", url, *arguments)

    name = served.path.name
    done = check(name, "--expect-head", served.git("rev-parse", "HEAD"))
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, f"PASS {name}: no handoff")
    assert check(name, "--expect-head", "0000000").returncode == check("nowhere").returncode == 3
    served.hand_off()
    assert check(f"{name}/src").returncode == 3
    served.sh("rm .agent/handoff/latest.md")
    assert check(name).returncode == 3
    served.sh("rm -r .agent; ln -s gone .agent")
    assert check(name).returncode == 3
    served.sh("rm .agent")
    with stopped_service() as url:
        assert check(name, url=url).returncode == 3


@pytest.mark.parametrize(
    ("members", "exit_code"),
    [
        ({"detail": "Il n'y a rien ici.", "no_handoff": True}, 0),
        ({"detail": "`.agent/handoff/latest.md` does not exist. This workspace has no snapshots."}, 3),
    ],
)
def test_the_words_of_a_services_error_decide_nothing(members, exit_code):
    with stand_in(404, json.dumps({"code": "handoff_not_found"} | members)) as (url, _):
        assert run("check", "shop", "--allow-missing", "--url", url).returncode == exit_code
