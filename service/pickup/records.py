"""When Pickup uses a record of the state that a handoff was written in, and when it takes one."""

from dataclasses import replace
from typing import TYPE_CHECKING

from service.errors import Problem
from service.facts.observation import Observation
from service.facts.record import Record, key_of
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
    key = key_of(look.handoff.text)
    if record := records.find(look.workspace, key):
        return look.observation(record)
    seen = look.observation()
    if not seen.facts.git or not look.is_first_hand:
        return seen
    record = (
        look.record_of(seen) if _is_consistent(seen) else _record_of_the_original(look, seen, records, key)
    )
    # The answer always comes from the stored record, so that every worker and replica gives the same.
    return look.observation(records.keep(look.workspace, key, record)) if record else seen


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
