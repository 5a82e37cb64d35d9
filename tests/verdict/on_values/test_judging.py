"""What the clock and the expected commit add to a verdict."""

import time

import pytest

from handoff_pickup.app.judging import judge_now
from handoff_pickup.errors import Problem
from handoff_pickup.verdict.model import Options
from tests.verdict.on_values.builder import HEAD, checkout, observation


def verdict(seen=None, **options):
    return judge_now(seen or observation(), Options(**{"immediate": True} | options), None)


@pytest.mark.parametrize(("max_age", "too_old"), [(60, True), (86_400, False)])
def test_a_handoff_is_too_old_past_max_age(max_age, too_old):
    an_hour_old = observation(written_ns=time.time_ns() - 3600 * 10**9)
    assert ("too_old" in verdict(an_hour_old, max_age=max_age).reasons) is too_old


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
