"""After a few files changed, Git is asked about only those, and the result equals that of a full scan."""

import os
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from handoff_pickup.app.observations import Meters, ObservationCache
from handoff_pickup.disk.watches import MOST_FILES
from handoff_pickup.git.runner import GitFailure, GitRunner
from handoff_pickup.settings import Settings
from tests.builder import Workspace, codes, tick

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux only")


@pytest.fixture
def statuses(monkeypatch):
    """For each `git status`, the paths that it was asked about, or "all"."""
    asked, run = [], GitRunner.run

    def noted(runner, folder, arguments, *rest, **options):
        if "status" in arguments:
            asked.append(list(arguments[arguments.index("--") + 1 :]) if "--" in arguments else "all")
        return run(runner, folder, arguments, *rest, **options)

    monkeypatch.setattr(GitRunner, "run", noted)
    return asked


class Compared:
    """A service that watches, beside one that scans every time."""

    def __init__(self, workspace, state_dir, statuses):
        self.workspace, self._statuses = workspace, statuses
        root = str(workspace.path.parent)
        self.watching = ObservationCache(Settings(root, state_dir=state_dir), Meters(), None, confined=True)
        self._scanning = ObservationCache(Settings(root, watch=False), Meters(), None, confined=True)

    def settle(self):
        tick()
        tick()
        self.watching.state(str(self.workspace.path))

    def after(self, script):
        """What `git status` was asked for the answer, which must equal a fresh scan's."""
        self._statuses.clear()
        self.workspace.sh(script)
        kept = self._said_by(self.watching)
        asked = list(self._statuses)
        assert kept == self._said_by(self._scanning), script
        return asked

    def _said_by(self, looks):
        scan = looks._scan(str(self.workspace.path))
        return scan.state(scan.top), scan.failures(scan.top)


@pytest.fixture
def compared(shop, tmp_path, statuses):
    made = Compared(shop, str(tmp_path / "state"), statuses)
    yield made
    made.watching.close()


@pytest.mark.parametrize(
    ("before", "script", "asked"),
    [
        ("", "echo new >> src/cart.py", ["src/cart.py"]),
        ("echo new >> src/cart.py", "echo 'total = 1' > src/cart.py", ["src/cart.py"]),
        ("", "echo new > saving; mv saving src/cart.py", ["saving", "src/cart.py"]),
        ("echo new > notes", "rm notes README.md", ["README.md", "notes"]),
        ("", "chmod +x README.md", ["README.md"]),
        ("echo a > a", "echo new > ':(glob)*'", [":(glob)*"]),
        ("rm -r docs", "ln -s src docs", ["docs"]),
        ("rm -r docs; touch docs", "rm docs", ["docs"]),
        ("git update-index --assume-unchanged README.md", "echo new > README.md", ["README.md"]),
        ("git mv README.md READ.md", "rm READ.md", ["READ.md", "README.md"]),
        ("git mv README.md READ.md", "echo more >> READ.md", ["READ.md", "README.md"]),
        ("git init -q in; git -C in commit -q --allow-empty -m a", "echo new > in/a", ["a"]),
        ("echo a > a.log; git add -f a.log; git commit -qm log", "echo more >> a.log", ["a.log"]),
    ],
)
def test_git_is_asked_about_only_the_files_that_changed(shop, compared, before, script, asked):
    shop.sh(before)
    compared.settle()
    assert compared.after(script) == [asked]


@pytest.mark.parametrize(
    ("before", "script"),
    [
        ("echo new > a", "git add a"),
        ("", "git commit -q --allow-empty -m empty"),
        ("echo new > a", "echo a >> .gitignore"),
        ("echo new > a", "echo a >> .git/info/exclude"),
        ("echo new > a; git config core.excludesFile ../rules", "echo a > ../rules; touch README.md"),
        ("echo new >> README.md", "echo '*.md filter=x' > .gitattributes"),
        ("", "mv docs manual"),
        ("", f"for n in $(seq 0 {MOST_FILES}); do touch file$n; done"),
        ("ln README.md twin", "echo more >> twin"),
        ("ln README.md twin.log", "echo more >> twin.log"),
        ("ln README.md twin", "echo more >> twin; rm twin"),
        ("ln README.md twin", "echo more >> twin; mv twin ../gone"),
        ("ln README.md twin", "echo more >> twin; mv twin other"),
        ("ln README.md twin", "echo more >> twin; touch new; mv new twin"),
        ("git config core.ignoreCase true", "echo more >> README.md"),
        ("git sparse-checkout set src", "echo more >> README.md"),
        ("mkdir -p in/.git; touch in/a", "git init -q in"),
        ("mkdir -p in/.git/refs in/.git/objects; touch in/a", "echo 'ref: refs/heads/a' > in/.git/HEAD"),
    ],
)
def test_a_change_that_can_bear_on_other_files_gets_a_full_scan(shop, compared, before, script):
    shop.sh(before)
    compared.settle()
    assert compared.after(script)[0] == "all"


def test_a_file_in_a_moved_folder_is_asked_about_under_its_new_name(shop, compared):
    compared.settle()
    compared.after("mv src/rates docs/rates")
    assert compared.after("echo more >> docs/rates/eur.json") == [["docs/rates/eur.json"]]


def test_updates_do_not_put_off_the_next_full_scan(shop, compared, tmp_path, monkeypatch):
    os.link(shop.path / "README.md", tmp_path / "outside")
    compared.settle()
    scanned = time.monotonic()
    assert compared.after("echo more >> src/cart.py") == [["src/cart.py"]]
    (tmp_path / "outside").write_text("a write that raises no event")
    time.sleep(0.01)
    monkeypatch.setattr("handoff_pickup.limits.KEEP_SECONDS", time.monotonic() - scanned)
    assert compared.after("echo more >> src/cart.py") == ["all"]


def test_the_changes_that_a_failed_update_took_are_not_lost(shop, compared, monkeypatch):
    compared.settle()
    shop.write("README.md")
    with monkeypatch.context() as patch:
        patch.setattr(GitRunner, "run", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            compared.settle()
    assert compared.after("echo more >> src/cart.py") == ["all"]


def test_an_update_that_times_out_is_unverified_and_not_kept(shop, ask, monkeypatch):
    def too_slow(*_, **__):
        raise GitFailure("timeout")

    shop.hand_off()
    tick()
    ask()
    shop.write("src/cart.py")
    with monkeypatch.context() as patch:
        patch.setattr(GitRunner, "run", too_slow)
        assert codes(ask()["drift"]) == ["git_unreadable"]
    assert ask()["drift"]["status"] == "drifted"


def test_an_evicted_index_copy_is_not_taken_for_an_empty_index(shop, compared, tmp_path):
    compared.settle()
    assert compared.after(f"rm -r {tmp_path}/state/indexes; echo more >> README.md")[-1] == "all"


def test_a_claim_makes_a_full_scan_of_its_own(shop, ask, client, statuses):
    shop.hand_off()
    tick()
    body = {"workspace": "shop", "holder": "a", "immediate": True, "state_id": ask()["state_id"]}
    os.utime(shop.path / "README.md")
    statuses.clear()
    assert (client.post("/v1/claims", json=body).status_code, statuses) == (201, ["all"])


FILES = [
    *["README.md", "src/cart.py", "src/money.py", "src/rates/eur.json", "src/new.py", "notes", "docs"],
    *[
        "a.log",
        "src/b.log",
        "build/kept",
        "build/out",
        "big.bin",
        "flagged",
        "inner/README.md",
        "inner/c.log",
    ],
    *["module/src/cart.py", "module/new", "plain/a", "'a b*'"],
]
ON_FILES = [
    *["echo {n} >> {file}"] * 4,
    "echo {small} > {file}",
    "echo {n} > {file}; touch -t 200101010000 {file}",
    "echo {n} > saving; mv saving {file}",
    "git show HEAD:{file} > saving; mv saving {file}",
    "touch {file}",
    "chmod +x {file}",
    "chmod -x {file}",
    "rm {file}",
    "mv -T {file} {other}",
    "rm {file}; ln -s {other} {file}",
]
ON_THE_REST = [
    "ln -f {file} {other}",
    "git add {file}",
    "git add -N {file}",
    "git rm --cached {file}",
    "git mv {file} {other}",
    "git commit -m c{n}",
    "git reset",
    "git checkout .",
    "git -C inner commit -am c{n}",
    "echo {file} >> .gitignore",
    "echo '{file} filter=x' >> .gitattributes",
    "rm -r docs",
    "mv plain moved; mkdir plain",
]


@pytest.mark.parametrize("seed", range(6))
def test_an_updated_scan_always_equals_a_fresh_one_with_requests_in_flight(shop, root, compared, seed):
    Workspace.make(root / "module")
    Workspace.make(shop.path / "inner")
    shop.sh(
        "mkdir build plain; echo 0 | tee build/kept big.bin flagged a.log;"
        "echo '*.bin filter=x' > .gitattributes; git submodule add -q ../module;"
        "git add -f build/kept big.bin flagged .gitattributes; git commit -qm more;"
        "git update-index --assume-unchanged flagged; git mv src/money.py src/new.py"
    )
    chance, stop, asked = random.Random(seed), threading.Event(), []

    def one_operation():
        return chance.choice(ON_THE_REST if chance.random() < 0.1 else ON_FILES).format(
            file=chance.choice(FILES), other=chance.choice(FILES), n=chance.randrange(10**6), small=seed % 2
        )

    def poll():
        while not stop.wait(0.002):
            compared.watching._scan(str(shop.path))

    with ThreadPoolExecutor() as pool:
        pollers = [pool.submit(poll) for _ in range(seed % 3)]
        try:
            for _ in range(40):
                operations = (one_operation() for _ in range(chance.choice([1, 1, 2, 4])))
                asked += compared.after(";".join(f"({each}) 2>/dev/null || :" for each in operations))
        finally:
            stop.set()
    assert not any(poller.result() for poller in pollers)
    assert sum(each != "all" for each in asked) >= 10
