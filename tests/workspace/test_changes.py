import re

from tests.builder import FILES, Workspace


def test_every_path_in_a_monorepos_diff_is_relative_to_the_workspace(root, client):
    files = {f"apps/shop/{name}": text for name, text in FILES.items()}
    mono = Workspace.make(root, files=files | {"apps/web/a.ts": "a\n", "top.txt": "a\n"})
    shop = Workspace(root / "apps/shop")
    Workspace.make(shop.path / ".vendor", files={"lib.py": "a\n"})
    mono.commit("a nested repository")
    shop.hand_off()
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
