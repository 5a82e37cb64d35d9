"""Keeps the records of the states that handoffs were written in."""

import sqlalchemy as sa

from service import limits
from service.facts.record import Record
from service.store.database import Database
from service.store.tables import records, stored_name

_DAY_MILLISECONDS = 86_400_000

# Building a statement costs more than running it, so these are built once.
_IN_WORKSPACE = records.c.workspace == sa.bindparam("workspace")
_OF_HANDOFF = records.c.handoff == sa.bindparam("handoff")
_OWN = sa.select(records.c.state).where(_IN_WORKSPACE, _OF_HANDOFF)
_OF_THE_SAME_FILE = (
    sa.select(records.c.state)
    .where(_OF_HANDOFF, records.c.written_ns == sa.bindparam("written_ns"))
    .order_by(records.c.stored_at)
    .limit(1)
)
_NEWEST_OTHERS = (
    sa.select(records.c.handoff)
    .where(_IN_WORKSPACE, ~_OF_HANDOFF)
    .order_by(records.c.stored_at.desc())
    .limit(sa.bindparam("spared"))
    .correlate(None)
)
_DELETE_SURPLUS = records.delete().where(
    _IN_WORKSPACE, ~_OF_HANDOFF, records.c.handoff.not_in(_NEWEST_OTHERS)
)


class RecordStore:
    """`handoff` is the key of a handoff's text."""

    def __init__(self, database: Database) -> None:
        self._database = database
        now = database.backend.now
        self._insert = database.backend.insert(records).values(stored_at=now).on_conflict_do_nothing()
        oldest_kept = sa.select(now - limits.RECORD_DAYS * _DAY_MILLISECONDS).scalar_subquery()
        self._delete_old = records.delete().where(records.c.stored_at < oldest_kept)

    def find(self, workspace: str, handoff: str) -> Record | None:
        return self._first(_OWN, workspace=stored_name(workspace), handoff=handoff)

    def find_anywhere(self, handoff: str, written_ns: int) -> Record | None:
        """The record of the very same file in any workspace."""
        return self._first(_OF_THE_SAME_FILE, handoff=handoff, written_ns=written_ns)

    def _first(self, query: sa.Executable, **values: object) -> Record | None:
        with self._database.reading() as connection:
            state = connection.scalar(query, values)
        return None if state is None else Record.from_json(state)

    def keep(self, workspace: str, handoff: str, record: Record) -> Record:
        """Returns the record that is now stored. If another worker was first, that is the other's."""
        key = {"workspace": stored_name(workspace), "handoff": handoff}
        row = {**key, "written_ns": record.written_ns, "state": record.to_json()}
        with self._database.writing(fail_fast=True) as connection:
            connection.execute(self._insert, row)
            stored = connection.execute(_OWN, key).scalar_one()
            connection.execute(_DELETE_SURPLUS, {**key, "spared": limits.RECORDS_PER_WORKSPACE - 1})
            connection.execute(self._delete_old)
        return Record.from_json(stored)
