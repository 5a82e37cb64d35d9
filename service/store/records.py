"""Keeps the records of the states that handoffs were written in."""

import sqlalchemy as sa

from service import limits
from service.facts.record import Record
from service.store.database import Database
from service.store.tables import records, stored_name

_DAY_MILLISECONDS = 86_400_000


class RecordStore:
    """`handoff` is the key of a handoff's text."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, workspace: str, handoff: str) -> Record | None:
        return self._first(records.c.workspace == stored_name(workspace), records.c.handoff == handoff)

    def find_anywhere(self, handoff: str, written_ns: int) -> Record | None:
        """The record of the very same file in any workspace."""
        return self._first(records.c.handoff == handoff, records.c.written_ns == written_ns)

    def _first(self, *conditions: sa.ColumnElement[bool]) -> Record | None:
        query = sa.select(records.c.state).where(*conditions).order_by(records.c.stored_at).limit(1)
        with self._database.reading() as connection:
            state = connection.scalar(query)
        return None if state is None else Record.from_json(state)

    def keep(self, workspace: str, handoff: str, record: Record) -> Record:
        """Returns the record that is now stored. If another worker was first, that is the other's."""
        name, backend = stored_name(workspace), self._database.backend
        row = {
            "workspace": name,
            "handoff": handoff,
            "written_ns": record.written_ns,
            "state": record.to_json(),
        }
        own = sa.select(records.c.state).where(records.c.workspace == name, records.c.handoff == handoff)
        with self._database.writing(fail_fast=True) as connection:
            connection.execute(
                backend.insert(records).values(**row, stored_at=backend.now).on_conflict_do_nothing()
            )
            stored = connection.execute(own).scalar_one()
            self._prune(connection, name, handoff)
        return Record.from_json(stored)

    def _prune(self, connection: sa.Connection, name: str, spared: str) -> None:
        in_workspace = sa.and_(records.c.workspace == name, records.c.handoff != spared)
        newest = (
            sa.select(records.c.handoff)
            .where(in_workspace)
            .order_by(records.c.stored_at.desc())
            .limit(limits.RECORDS_PER_WORKSPACE - 1)
        )
        connection.execute(
            records.delete().where(in_workspace, records.c.handoff.not_in(newest.correlate(None)))
        )
        oldest_kept = self._database.backend.now - limits.RECORD_DAYS * _DAY_MILLISECONDS
        connection.execute(
            records.delete().where(records.c.stored_at < sa.select(oldest_kept).scalar_subquery())
        )
