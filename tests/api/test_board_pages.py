"""What the board's pages say. These need no browser."""

import re

from handoff_pickup.api.rendering import diff_lines
from tests.api.board import BROWSER, approve, claim, dismiss, hand_off, links, rows, words
from tests.builder import SNAPSHOT, Workspace, tick


def names(response):
    return [workspace for workspace, _ in rows(response)]


def test_the_list_is_searched_filtered_counted_and_paged_both_ways(client, root):
    for name in ("alpha", "Beta", "delta", "Echo", "gamma"):
        text = "" if name == "delta" else f"# Task of {name}\n\n## Next steps\n- Go on\n"
        Workspace.make(root / name, git=False).hand_off(text)
    first = client.get("/?limit=2&decision=confirm&q=")
    assert (names(first), links(first, "Previous")) == (["alpha", "Beta"], [])
    assert "Tasks 4 of 5" in words(first)
    second = client.get(links(first, "Next")[0])
    assert (names(second), links(second, "Next")) == (["Echo", "gamma"], [])
    assert client.get(links(second, "Previous")[0]).text == first.text
    assert names(client.get("/?decision=blocked")) == ["delta"]
    assert names(client.get("/?q=OF+e")) == ["Echo"]
    assert "No task matches" in words(client.get("/?q=nothing"))


def test_an_empty_root_says_how_to_start(client, root):
    for text in (str(root), "HANDOFF.md", "pickup serve --demo"):
        assert text in words(client.get("/"))


def test_what_the_api_cuts_off_can_be_reached(client, shop):
    for number in range(60):
        shop.write(f".agent/handoff/2501{number // 24 + 1:02}-{number % 24:02}00-old.md", "# Old\n")
    shop.hand_off()
    shop.sh('for n in $(seq 60); do git commit -q --allow-empty -m "Step $n."; done')
    for number in range(240):
        shop.write(f"new/{number:03}.txt")
    page = client.get("/workspace?workspace=shop")
    assert "Step 1." in page.text
    assert "250101-0000-old.md" in page.text
    assert "by name only (40)" in page.text
    assert page.text.count("new/239.txt") == 2  # among the finding's paths, and among the files


def test_a_holder_is_shown_whatever_else_is_wrong(client, shop):
    shop.hand_off(shop.text().replace("handoff_version: 1\n", ""))
    claim_id = claim(client, "Prof. Lee")
    assert "Prof. Lee is working on it" in words(client.get("/"))
    assert re.search("Prof. Lee.*the handoff is not valid", words(client.get("/workspace?workspace=shop")))
    assert "Approve<" not in client.get("/workspace?workspace=shop").text

    latest = shop.path / ".agent/handoff/latest.md"
    text = latest.read_text()
    latest.unlink()
    for path in ("/", "/workspace?workspace=shop"):
        assert "Prof. Lee" in words(client.get(path, headers=BROWSER))

    latest.write_text(text)
    client.delete(f"/v1/claims/{claim_id}?outcome=failed")
    assert "the last agent on this handoff failed" in words(client.get("/workspace?workspace=shop"))


def test_the_last_attempt_is_shown(client, shop):
    shop.hand_off()
    client.delete(f"/v1/claims/{claim(client, 'agent-7')}?outcome=failed")
    assert "agent-7 failed" in words(client.get("/"))
    assert "agent-7\N{RIGHT SINGLE QUOTATION MARK}s attempt failed" in words(
        client.get("/workspace?workspace=shop")
    )


def test_a_copy_of_an_old_handoff_keeps_its_date_and_its_agent(client, shop):
    shop.hand_off(shop.text().replace("2026-12-24", "2020-03-04"))
    for path in ("/", "/workspace?workspace=shop"):
        assert "2020-03-04 09:30 UTC by test" in words(client.get(path))


def test_a_line_of_a_diff_is_known_by_its_place():
    diff = (
        "diff --git a/q b/q\n--- a/q\n+++ b/q\n@@ -1,2 +1,2 @@\n--- note\n+++ i\n same\ndiff --git a/r b/r\n"
    )
    kinds = ["file", "file", "file", "hunk", "removed", "added", "context", "file"]
    assert [line.kind for line in diff_lines(diff)] == kinds


def test_a_renamed_file_has_both_names_and_an_edited_one_is_no_longer_completed(client, shop):
    shop.git("mv", "docs/guide.md", "docs/manual.md")
    shop.write("src/money.py", "finished\n")
    tick()
    shop.hand_off()
    page = client.get("/workspace?workspace=shop")
    assert "docs/guide.md → docs/manual.md" in words(page)
    assert "badge completed" in page.text
    shop.write("src/money.py", "broken\n")
    page = client.get("/workspace?workspace=shop")
    assert "badge completed" not in page.text
    assert "src/money.py modified, changed since the handoff" in words(page)


def test_links_keep_the_language_and_reach_any_folder(client, root):
    Workspace.make(root / "a\\b").hand_off()
    page = client.get(links(client.get("/"), "cart-totals")[0] + "&lang=zh")
    assert page.status_code == 200
    assert 'id="line-task" lang="zh"' in client.get(links(page, SNAPSHOT)[0]).text


def test_an_older_snapshot_says_so_and_leads_to_the_newest(client, shop):
    older = "261223-0900-cart-totals.md"
    shop.hand_off(shop.text(snapshot=older).replace("12-24", "12-23"), older)
    shop.hand_off()
    page = client.get(links(client.get("/workspace?workspace=shop"), older)[0])
    assert "This is an older handoff" in words(page)
    assert "Dismiss this task" not in page.text
    newest = client.get(links(page, "Open the newest")[0])
    assert "older handoff" not in words(newest)
    assert f"{SNAPSHOT} shown" in words(newest)


def test_a_history_holds_its_own_tasks_events_newest_first(client, shop):
    hand_off(shop, "vat")
    client.delete(f"/v1/claims/{claim(client, 'on-vat')}?outcome=done")
    shop.hand_off(re.sub('created: ".*"', 'created: "2026-12-24T23:30:00+08:00"', shop.text()))
    claim_id = claim(client, "agent-7")
    client.delete(f"/v1/claims/{claim_id}?outcome=failed&note=No+database")
    client.delete(f"/v1/approvals/{approve(client, 'Ada')}")
    client.delete(f"/v1/dismissals/{dismiss(client, 'cart-totals', 'Stale')}")
    page = client.get("/workspace?workspace=shop&task=cart-totals")
    assert re.findall(r'data-kind="(\w+)" data-status="(\w*)"', page.text) == [
        ("dismissal", "undone"),
        ("approval", "withdrawn"),
        ("attempt", "failed"),
        ("handoff", ""),
    ]
    assert re.search("History.*Stale.*No database", words(page))
    assert claim_id not in page.text
    assert links(page, "vat") == ["/workspace?workspace=shop&task=vat"]


def test_a_table_in_a_handoff_is_a_table_and_stays_text(client, shop):
    shop.hand_off(shop.text() + "\n## Timings\n| Case | ms |\n| :-- | --: |\n| `big` <i> | __7__ |\n")
    page = client.get("/workspace?workspace=shop")
    assert re.findall("<t[hd]>(.*?)</t", page.text) == ["Case", "ms", "<code>big</code> &lt;i&gt;", "__7__"]


def test_an_unknown_task_offers_those_that_exist(client, shop):
    shop.hand_off()
    page = client.get("/workspace?workspace=shop&task=cart", headers=BROWSER)
    assert page.status_code == 404
    assert client.get(links(page, "cart-totals")[0]).status_code == 200


def test_an_error_is_a_page_that_helps(client, serve, shop):
    shop.hand_off()
    for name in ("261225-0000-bad.md", "latest.md"):
        (shop.path / ".agent/handoff" / name).write_bytes(b"# Caf\xe9\n")
    page = client.get("/workspace?workspace=shop", headers=BROWSER)
    assert "shop: The handoff is not UTF-8" in words(page)
    assert "cannot read shop/.agent/handoff/latest.md" in words(page)
    assert client.get(links(page, SNAPSHOT)[0]).status_code == 200
    assert not links(page, "261225-0000-bad.md")
    assert SNAPSHOT not in serve(token="sesame").get("/workspace?workspace=shop", headers=BROWSER).text

    page = client.get("/workspace?workspace=sho", headers=BROWSER)
    assert set(names(client.get(links(page, "Search")[0]))) == {"shop"}
    for path in ("/workspaces", "/v1/pikup"):
        page = client.get(path, headers=BROWSER)
        assert (page.status_code, links(page, "the list")) == (404, ["/"])
        assert client.get(path).json["code"] == "not_found"
    assert client.get("/v1/pikup", headers={"Accept": "text/html, */*"}).json["code"] == "not_found"
