"""What the clock, the expected commit and the claim store add to a verdict."""

import time
from datetime import UTC, datetime

import pytest

from service.errors import Problem
from service.pickup.judging import judge_now
from service.store.model import Activity, Claim
from service.verdict.model import Holder, Options
from tests.verdict.on_values.builder import HEAD, checkout, observation

CLAIM = Claim(
    id="secret",
    tree="shop",
    workspace="shop",
    fence=7,
    holder="other",
    confirmed_by=None,
    state_id="",
    status="active",
    taken_at=datetime(2029, 12, 31, tzinfo=UTC),
    expires_at=datetime(2030, 1, 1, tzinfo=UTC),
    ended_at=None,
)


class Claims:
    """A claim source that holds at most one claim, on the builder's working tree."""

    def __init__(self, claim=None, *, is_readable=True, is_writable=True):
        self.claim, self.is_readable, self.is_writable = claim, is_readable, is_writable

    def activity_on(self, tree):
        if not self.is_readable:
            raise Problem("store_unavailable", "The store is down.")
        return Activity(self.claim if tree == observation().tree else None)

    def last_claim_on(self, tree, handoff):
        return None

    def check_writable(self):
        if not self.is_writable:
            raise Problem("store_unavailable", "The store is full.")


def verdict(claims=None, seen=None, **options):
    return judge_now(seen or observation(), Options(**{"immediate": True} | options), claims)


@pytest.mark.parametrize("own_id", [None, "another"])
def test_a_claim_of_somebody_else_blocks_and_names_its_holder(own_id):
    found = verdict(Claims(CLAIM), claim=own_id)
    assert (found.decision, found.standing.claimed_by) == ("blocked", Holder("other", 7, CLAIM.expires_at))


def test_the_callers_own_claim_does_not_block():
    assert verdict(Claims(CLAIM), claim="secret").decision == "proceed"


@pytest.mark.parametrize("claims", [Claims(is_readable=False), Claims(is_writable=False)])
def test_nobody_proceeds_while_the_store_could_not_take_a_claim(claims):
    assert verdict(claims).reasons == ("claims_unavailable",)


def test_a_full_store_does_not_hide_a_claim():
    assert verdict(Claims(CLAIM, is_writable=False)).reasons == ("workspace_claimed",)


@pytest.mark.parametrize("claims", [None, Claims(), Claims(is_readable=False)])
@pytest.mark.parametrize(("max_age", "too_old"), [(60, True), (86_400, False)])
def test_age_counts_whatever_the_store_says(claims, max_age, too_old):
    an_hour_old = observation(written_ns=time.time_ns() - 3600 * 10**9)
    assert ("too_old" in verdict(claims, an_hour_old, max_age=max_age).reasons) is too_old


@pytest.mark.parametrize("expected", [HEAD, HEAD[:12].upper()])
def test_the_expected_commit_may_be_short_and_in_capitals(expected):
    assert verdict(expect_head=expected).decision == "proceed"


@pytest.mark.parametrize(
    ("git", "found"),
    [(checkout(), f"it is on {HEAD}"), (checkout(head=None), "it has no commit"), (None, "it has no commit")],
)
def test_any_other_commit_than_the_expected_one_is_refused(git, found):
    with pytest.raises(Problem, match=f"expected on abcdef0, but {found}") as refusal:
        verdict(seen=observation(git=git), expect_head="abcdef0")
    assert refusal.value.code == "state_changed"
