"""Keep the records of the states that handoffs were written in."""

from collections.abc import Iterable

import sqlalchemy as sa

from handoff_pickup import limits
from handoff_pickup.store.database import Database
from handoff_pickup.store.tables import records, stored_name
from handoff_pickup.verdict.facts import HandoffKeys, Record, Remembered

_DAY_MILLISECONDS = 86_400_000

# Building a statement costs more than running it, so these are built once.
_IN_WORKSPACE = records.c.workspace == sa.bindparam("workspace")
_OF_HANDOFF = records.c.handoff == sa.bindparam("handoff")
_OWN = sa.select(records.c.state).where(_IN_WORKSPACE, _OF_HANDOFF)
_OF_THE_SAME_HANDOFF = (
    sa.select(records)
    .where(_IN_WORKSPACE, _OF_HANDOFF | (records.c.identity == sa.bindparam("identity")))
    .order_by(records.c.state == "", ~_OF_HANDOFF, records.c.stored_at.desc())
    .limit(1)
)
_OF_THE_SAME_FILE = (
    sa.select(records.c.state)
    .where(_OF_HANDOFF, records.c.written_ns == sa.bindparam("written_ns"), records.c.state != "")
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
    def __init__(self, database: Database) -> None:
        self._database = database
        now = database.backend.now
        insert = database.backend.insert(records).values(stored_at=now)
        self._insert = insert.on_conflict_do_update(
            index_elements=["workspace", "handoff"],
            set_={
                "identity": insert.excluded.identity,
                "state": sa.case((records.c.state == "", insert.excluded.state), else_=records.c.state),
            },
        )
        oldest_kept = sa.select(now - limits.RECORD_DAYS * _DAY_MILLISECONDS).scalar_subquery()
        self._delete_old = records.delete().where(records.c.stored_at < oldest_kept)

    def find(self, keys: HandoffKeys) -> Remembered | None:
        """Look a handoff up by its text, or by its identity if the text has been corrected."""
        with self._database.reading() as connection:
            row = connection.execute(_OF_THE_SAME_HANDOFF, _stored(keys)).first()
        if row is None:
            return None
        found = Remembered(row.written_ns, _record(row.state))
        if row.identity != keys.identity:  # an earlier version stored it, with another identity or none
            self.keep(keys, found)
        return found

    def find_anywhere(self, handoff: str, written_ns: int) -> Record | None:
        """Find the record of the very same file in any workspace."""
        with self._database.reading() as connection:
            return _record(
                connection.scalar(_OF_THE_SAME_FILE, {"handoff": handoff, "written_ns": written_ns})
            )

    def keep(self, keys: HandoffKeys, new: Remembered) -> Record | None:
        """Return the record that is now stored. If another worker was first, that is the other's."""
        return self.keep_all([(keys, new)])[keys]

    def keep_all(self, entries: Iterable[tuple[HandoffKeys, Remembered]]) -> dict[HandoffKeys, Record | None]:
        """Do as `keep` does for each entry, in one transaction."""
        stored, spared = {}, limits.RECORDS_PER_WORKSPACE - 1
        with self._database.writing(fail_fast=True) as connection:
            # Every worker locks rows in the same order, so that two cannot deadlock.
            for keys, new in sorted(entries, key=lambda entry: entry[0]):
                key, state = _stored(keys), new.record.to_json() if new.record else ""
                connection.execute(self._insert, {**key, "written_ns": new.written_ns, "state": state})
                stored[keys] = _record(connection.execute(_OWN, key).scalar_one())
                connection.execute(_DELETE_SURPLUS, {**key, "spared": spared})
            connection.execute(self._delete_old)
        return stored


def _stored(keys: HandoffKeys) -> dict[str, str]:
    return keys._asdict() | {"workspace": stored_name(keys.workspace)}


def _record(state: str | None) -> Record | None:
    return Record.from_json(state) if state else None
