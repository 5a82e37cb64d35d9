"""Random edits and Git operations after a handoff, judged by comparisons that share no code with Pickup."""

import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.builder import WORKING_SET, tick

FILES = [
    "src/cart.py",
    "src/money.py",
    "src/rates/eur.json",
    "src/rates/new.json",
    "src/rates/a/b/deep.json",
    "tests/test_cart.py",
    "README.md",
    "docs/guide.md",
    "notes.txt",
]
OPERATIONS = [
    *["mkdir -p $(dirname {file}); echo {n} >> {file}"] * 4,
    "echo {n} > {file}; touch -t 200101010000 {file}",
    "rm -f {file}",
    "rm -rf src/rates/a/b",
    "mv {file} {other}",
    "git add -A",
    "git add -A; git commit -m c{n}",
    "git commit -m c{n} {file}",
    "git add -f .agent; git commit -m h{n} .agent",
    "git commit --amend -m a{n}",
    "git reset --soft HEAD~",
    "git reset --hard",
    "git checkout -- {file}",
    "git checkout -b b{n}",
    "git checkout main",
    "git checkout --detach",
    "git stash -u",
    "git stash pop",
    "git clean -fd",
    "git update-index --assume-unchanged {file}",
    "git rm --cached {file}",
    "git status",
]
LAYOUT_OPERATIONS = [
    "mkdir -p d{small}/e/f; echo {n} > d{small}/e/f/a",
    "echo {n} > d{small}/e/f/a",
    "mkdir -p d{small}/e/f",
    "mv d{small} d{other_small}",
    "rm -rf d{small}",
    "mkdir -p build/x; echo {n} > build/x/a",
    "git add -f build",
    "echo d{small}/ > .gitignore",
    "echo build/ > .gitignore",
    "echo d{small} > .git/info/exclude",
    "git update-ref refs/heads/main HEAD~",
    "git checkout -b x/y/z{n}",
    "git update-ref $(git symbolic-ref HEAD) $(git commit-tree -m t{n} -p HEAD HEAD^{{tree}})",
    "git pack-refs --all",
    "git bisect start",
    "git bisect reset",
    "chmod +x {file}",
    "echo '- step {n}' >> .agent/handoff/latest.md",
    "cp -r .agent .agent2; rm -r .agent; mv .agent2 .agent; echo >> .agent/handoff/latest.md",
    "echo x > .agent/handoff/2701{small}1-0000-cart-totals.md",
]


def act(workspace, chance, operations):
    script = chance.choice(operations).format(
        file=chance.choice(FILES),
        other=chance.choice(FILES),
        n=chance.randrange(10**6),
        small=chance.randrange(3),
        other_small=chance.randrange(3),
    )
    workspace.sh(f"({script}) 2>/dev/null || :")
    return script


def essentials(workspace):
    """What must not change unnoticed: the branch, HEAD beyond `.agent/`, and the task's files."""
    files = [
        path for name in WORKING_SET for path in (workspace.path / name, *(workspace.path / name).rglob("*"))
    ]
    return (
        workspace.git("branch", "--show-current"),
        workspace.git("log", "--format=%H", "--", ".", ":!.agent"),
        {path: path.read_bytes() for path in files if path.is_file()},
    )


@pytest.mark.parametrize("seed", range(40))
def test_a_change_that_matters_is_never_consistent_and_no_change_always_is(shop, ask, client, seed):
    chance = random.Random(seed)
    shop.commit("second", "README.md")
    done = [act(shop, chance, OPERATIONS) for _ in range(chance.randrange(5))]
    fingerprint = client.get("/v1/state?workspace=shop").json["fingerprint"] if seed % 4 == 0 else None
    tick()
    text = shop.hand_off(fingerprint=fingerprint)
    then = essentials(shop)
    assert ask()["drift"]["status"] == "consistent", done
    for _ in range(5):
        done.append(act(shop, chance, OPERATIONS))
        if not (shop.path / ".agent/handoff/latest.md").exists():  # a reset took the committed handoff away
            assert ask(content=text)["handoff"]["source"] == "content"
        elif essentials(shop) != then:
            assert ask()["drift"]["status"] != "consistent", done


@pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux only")
@pytest.mark.parametrize("seed", range(4))
def test_the_next_answer_always_equals_a_fresh_scan(shop, serve, tmp_path, seed):
    chance = random.Random(seed)
    shop.commit("second", "README.md")
    shop.write("src/cart.py")
    shop.hand_off()
    database_url = f"sqlite:///{tmp_path}/claims.sqlite"  # shared, since an answer has the record's time
    watching = serve(database_url=database_url)
    scanning = serve(database_url=database_url, watch=False, state_dir=str(tmp_path / "other-state"))

    def poll(has_acted):
        """Ask while the workspace changes, so that a scan can start in the middle of a change."""
        client = watching.application.test_client()
        while not has_acted.wait(0.003):
            assert client.get("/v1/pickup?workspace=shop").status_code in (200, 404)

    with ThreadPoolExecutor() as pool:
        for _ in range(50):
            has_acted = threading.Event()
            pollers = [pool.submit(poll, has_acted) for _ in range(3)]
            try:
                script = act(shop, chance, OPERATIONS + 2 * LAYOUT_OPERATIONS)
                if not (shop.path / ".agent/handoff/latest.md").exists():
                    shop.hand_off()
            finally:
                has_acted.set()
            answer = watching.get("/v1/pickup?workspace=shop").json  # their last scan may still be running
            assert [poller.result() for poller in pollers] == [None] * 3
            assert answer == scanning.get("/v1/pickup?workspace=shop").json, script
