"""A quick share of the histories that `make histories` plays."""

from collections import Counter

import pytest

from tests.histories.operations import history_of

BATCH = 40


@pytest.mark.parametrize("first_seed", range(0, 3 * BATCH, BATCH))
def test_verdicts_agree_with_the_model(player, first_seed):
    counts = Counter()
    for history in map(history_of, range(first_seed, first_seed + BATCH)):
        outcome = player.play(history)
        assert not outcome.faults, player.report(history, outcome)
        counts += outcome.counts
    for record in ("with a record", "without a record"):
        assert counts[f"{record}: changed"]
        assert counts[f"{record}: unchanged"]
