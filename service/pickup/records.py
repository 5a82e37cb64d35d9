"""When Pickup uses a record of the state that a handoff was written in, and when it takes one."""

from dataclasses import replace
from typing import TYPE_CHECKING

from service.errors import Problem
from service.facts.observation import Observation
from service.facts.record import HandoffKeys, Record, Remembered, key_of
from service.verdict.drift import judge_drift
from service.verdict.model import Options
from service.workspace.observe import Look

if TYPE_CHECKING:
    from service.store.records import RecordStore


def observe_with_records(look: Look, records: "RecordStore | None") -> Observation:
    """The writer's own record comes first, as it is the earliest. The command line has no `records`."""
    if not look.can_use_a_record:
        return look.observation()
    record = look.record_beside()
    if record or records is None:
        return look.observation(record)
    try:
        return _with_the_store(look, records)
    except Problem as problem:
        if problem.code != "store_unavailable":
            raise
    seen = look.observation()
    baseline = replace(seen.facts.baseline, record_unavailable=True)
    return replace(seen, facts=replace(seen.facts, baseline=baseline))


def _with_the_store(look: Look, records: "RecordStore") -> Observation:
    """Where no record can be taken, keep the handoff's time, so that correcting it later hides no change."""
    keys = HandoffKeys(look.workspace, key_of(look.handoff.text), look.handoff.identity)
    known = records.find(keys)
    if known:
        look.backdate(known.written_ns)
    seen = look.observation(known.record if known else None)
    if (known and known.record) or seen.written_ns is None:
        return seen
    record = None
    if seen.facts.git and look.is_first_hand:
        is_as_left = _is_consistent(seen)
        record = (
            look.record_of(seen) if is_as_left else _record_of_the_original(look, seen, records, keys.handoff)
        )
    if record or not known:
        # The answer always comes from the stored record, so that every worker and replica gives the same.
        record = records.keep(keys, Remembered(seen.written_ns, record))
    return look.observation(record) if record else seen


def _record_of_the_original(look: Look, seen: Observation, records: "RecordStore", key: str) -> Record | None:
    """A copy or a renamed workspace takes over the original's record, if it matches that in every way.

    The same text with the same mtime, to the nanosecond, shows that it is the same handoff.
    """
    if seen.written_ns is None:
        return None
    record = records.find_anywhere(key, seen.written_ns)
    return record if record and _is_consistent(look.observation(record)) else None


def _is_consistent(seen: Observation) -> bool:
    return judge_drift(seen, Options()).status == "consistent"
