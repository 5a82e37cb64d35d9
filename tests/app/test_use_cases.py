"""The rules hold for any caller of the use cases, with no schema or route before them."""

import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from handoff_pickup.app.paging import PageRequest
from handoff_pickup.app.service import Service
from handoff_pickup.errors import Problem
from handoff_pickup.settings import Settings
from handoff_pickup.store.model import ClaimRequest
from handoff_pickup.verdict.model import Options
from handoff_pickup.workspace.resolve import Selection
from handoff_pickup.workspace.transcripts import Lookup

SHOP = Selection("shop")


@pytest.fixture
def pickup(root, tmp_path):
    settings = Settings(str(root), state_dir=str(tmp_path / "state"), transcript_root=str(root))
    with closing(Service(settings)) as use_cases:
        yield use_cases


def refusal(use_case, *arguments, **options):
    with pytest.raises(Problem) as raised:
        use_case(*arguments, **options)
    return raised.value.code


def take(pickup, confirmed_by="on-call"):
    state_id = pickup.verdict(SHOP, Options()).state_id
    return pickup.claims.take(SHOP, Options(), ClaimRequest("agent", state_id, confirmed_by=confirmed_by))


def test_a_transcript_needs_consent(shop, root, pickup):
    (root / "log.jsonl").write_text("one cent off\n")
    shop.hand_off(more=f"transcript: {root}/log.jsonl\n")
    assert refusal(pickup.transcript, SHOP, Lookup("cent"), authorized=False) == "transcript_not_authorized"
    assert pickup.transcript(SHOP, Lookup("cent"), authorized=True).lines[0].text == "one cent off"


def test_a_claim_needs_a_persons_name(shop, pickup):
    shop.hand_off()
    assert refusal(take, pickup, confirmed_by=None) == "confirmation_required"
    assert take(pickup).confirmed_by == "on-call"


@pytest.mark.parametrize("claim_id", ["", "not-hex", "ab\udcff", "ab"])
def test_a_wrong_claim_id_is_not_found(pickup, claim_id):
    assert refusal(pickup.claims.renew, claim_id) == "claim_not_found"
    assert refusal(pickup.claims.release, claim_id) == "claim_not_found"


def test_a_deleted_workspace_can_be_freed_and_keeps_its_history(shop, pickup):
    shop.hand_off()
    pickup.claims.release(take(pickup).id)
    take(pickup)
    shutil.rmtree(shop.path)
    assert pickup.claims.free("shop").claim.fence == 2
    first = pickup.claims.history("shop", PageRequest(1))
    second = pickup.claims.history("shop", PageRequest(1, first.next_cursor))
    assert [claim.status for claim in first.items + second.items] == ["freed", "released"]
    assert second.next_cursor is None
    assert refusal(pickup.claims.history, "shpo", PageRequest()) == "workspace_not_found"
    assert refusal(pickup.claims.free, "shpo") == "workspace_not_found"


def test_a_new_snapshot_does_not_shift_the_next_page(shop, pickup):
    for day in (21, 22, 23):
        shop.hand_off(snapshot=f"2612{day}-0900-task.md")
    first = pickup.snapshots("shop", PageRequest(2))
    shop.hand_off(snapshot="261224-0900-task.md")
    second = pickup.snapshots("shop", PageRequest(2, first.next_cursor))
    assert [snapshot.name[4:6] for snapshot in first.items + second.items] == ["23", "22", "21"]
    assert (second.total, second.next_cursor) == (4, None)


@pytest.mark.parametrize("page", [{"limit": 0}, {"limit": 501}, {"cursor": "page 2"}])
def test_a_bad_page_is_refused(pickup, page):
    assert refusal(lambda: pickup.fleet.page(PageRequest(**page))) == "invalid_request"


def test_the_use_cases_of_a_command_import_nothing_of_a_server():
    script = "import sys, handoff_pickup.app.pickup, handoff_pickup.app.since; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    of_a_server = {"sqlalchemy", "flask", "marshmallow", "inotify_simple", "prometheus_client", "structlog"}
    assert ("handoff_pickup.app.pickup" in loaded, of_a_server.intersection(loaded)) == (True, set())
