import re

import pytest

from tests.builder import FILES, Workspace


def test_every_path_in_a_monorepos_diff_is_relative_to_the_workspace(root, client):
    files = {f"apps/shop/{name}": text for name, text in FILES.items()}
    mono = Workspace.make(root, files=files | {"apps/web/a.ts": "a\n", "top.txt": "a\n"})
    shop = Workspace(root / "apps/shop")
    Workspace.make(shop.path / ".vendor", files={"lib.py": "a\n"})
    mono.commit("a nested repository")
    shop.hand_off(files=["src/", "../web/new.ts"])
    changed = ["src/cart.py", "src/new.py", ".vendor/lib.py", "../web/a.ts", "../web/new.ts", "../../top.txt"]
    for name in changed:
        shop.write(name)
    changes = client.get("/v1/changes?workspace=apps/shop").json
    assert {file["path"] for file in changes["files"]} == set(changed)
    headers = re.findall(r"(?m)^diff --git a/(\S+) b/(\S+)$", changes["diff"])
    assert sorted(headers) == sorted((name, name) for name in changed)


def test_a_file_1100_folders_deep_gets_a_verdict(shop, ask, client):
    shop.write("src/cart.py")
    shop.hand_off()
    deep = "d/" * 1100
    try:
        shop.sh(f"mkdir -p src/rates/{deep} .git/refs/heads/{deep}; echo x > src/rates/{deep}file")
        assert ask()["drift"]["findings"][0]["paths"] == [f"src/rates/{deep}file"]
        assert client.get("/v1/changes?workspace=shop").json["files_total"] == 2
    finally:
        shop.sh("rm -rf src .git")  # Python's own rmtree cannot go so deep


def new_files(client, **query):
    """Whether each file is withheld. Each holds its own name, so the diff is checked to agree."""
    body = client.get("/v1/changes", query_string={"workspace": "shop"} | query).json
    files = [file for file in body["files"] if file["status"] != "deleted"]
    for file in files:
        assert (f"inside {file['path']}" in body["diff"]) != file["withheld"]
    return {file["path"]: file["withheld"] for file in files}


def write(shop, *names):
    for name in names:
        shop.write(name, f"inside {name}\n")
        (shop.path / name).chmod(0o644)


@pytest.mark.parametrize("staging", ["true", "git add -N .", "git add ."])
def test_a_new_file_is_shown_only_if_it_is_the_tasks_and_others_may_read_it(shop, client, staging):
    shop.hand_off(files=["src/", "lib/*.py", "own.txt", ".ci/"])
    shown = ["docs/rounding.md", "src/new.py", "lib/a.py", ".ci/run"]
    withheld = ["stray.txt", "own.txt", "src/.hidden", "src/.kube/config", "src/closed/a.py", "lib/a.json"]
    write(shop, *shown, *withheld)
    shop.sh(f"chmod 600 own.txt; chmod 700 src/closed; chmod 640 src/new.py; {staging}")
    assert new_files(client) == dict.fromkeys(shown, False) | dict.fromkeys(withheld, True)
    assert new_files(client, handoff="none") == dict.fromkeys(shown + withheld, True)
    sizes = {file["path"]: file["size"] for file in client.get("/v1/changes?workspace=shop").json["files"]}
    assert sizes["stray.txt"] == len("inside stray.txt\n")
    page = client.get("/workspace?workspace=shop").text
    assert ("17 Bytes, content withheld" in page, "inside stray.txt" in page) == (True, False)


@pytest.mark.parametrize(
    "handoff",
    [
        {"files": ["."]},
        {"files": ["./", "../", "*", "**/*", "**/*.json", "*/keys.json"]},
        {"step": "Fix the `deploy` script, then run `cat deploy/keys.json`"},
        {"step": "Rename `keys.json`"},
        {"step": "Go on\n\n## Background\nThe operator left `deploy/keys.json` here."},
        {"files": ["link.json"]},
    ],
)
def test_a_wide_or_passing_mention_or_a_link_shows_nothing(shop, client, handoff):
    write(shop, "deploy/keys.json")
    shop.sh("ln -s deploy/keys.json link.json")
    shop.hand_off(**handoff)
    assert new_files(client) == {"deploy/keys.json": True, "link.json": True}


def test_new_files_are_withheld_in_a_nested_repository_and_where_a_tracked_file_was(shop, client):
    Workspace.make(shop.path / "vendor", files={"lib.py": "a\n"})
    shop.commit()
    shop.hand_off()
    shop.sh("rm README.md; git mv docs/guide.md docs/moved.md")
    names = ["vendor/keys.json", "vendor/staged.json", "README.md/keys.json", "docs/moved.md"]
    write(shop, *names)
    shop.sh("git add README.md; git -C vendor add staged.json")
    assert new_files(client) == dict.fromkeys(names, True)
    assert "-# Shop" in client.get("/v1/changes?workspace=shop").json["diff"]


def test_new_files_are_withheld_before_the_first_commit(root, client):
    shop = Workspace.make(root / "shop", files={}, commit=False)
    write(shop, "src/cart.py", "keys.json")
    shop.sh("git add .")
    shop.hand_off()
    assert new_files(client) == {"src/cart.py": False, "keys.json": True}
