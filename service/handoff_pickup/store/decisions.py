"""Store what people decide: a yes to one state of a workspace, and a no to one task."""

import secrets
from collections import defaultdict
from typing import Any, Literal

import sqlalchemy as sa

from handoff_pickup.errors import Problem
from handoff_pickup.store.database import Database
from handoff_pickup.store.model import Approval, ApprovalRequest, Dismissal, DismissalRequest, ListPosition
from handoff_pickup.store.tables import approval_of, approvals, dismissal_of, dismissals, name_of, stored_name

Ending = Literal["used", "withdrawn", "outdated", "replaced"]


class ApprovalStore:
    """Keep a person's yes to one state of a workspace, until it is used or no longer holds."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._now = database.backend.now

    def add(
        self,
        tree: str,
        workspace: str,
        handoff_file: str,
        request: ApprovalRequest,
        attempts: str | None,
        task: str | None = None,
    ) -> Approval:
        """Store an approval in place of any earlier one of this handoff."""
        subject = _stored(tree=tree, workspace=workspace, handoff_file=handoff_file)
        approval_id = secrets.token_hex(20)
        insert = approvals.insert().values(
            id=approval_id,
            approved_at=self._now,
            attempts=attempts,
            task=task and stored_name(task),
            **subject,
            **vars(request),
        )
        with self._database.writing() as connection:
            self._end(connection, _matches(approvals, subject), "replaced")
            connection.execute(insert)
            added = sa.select(approvals).where(approvals.c.id == approval_id)
            return approval_of(connection.execute(added).one())

    def end(self, approval_id: str, ending: Ending) -> Approval:
        """End an approval. Leave one that has ended as it is, so that a retry is safe."""
        has_this_id = approvals.c.id == approval_id
        with self._database.writing(fail_fast=ending == "outdated") as connection:
            self._end(connection, has_this_id, ending)
            row = connection.execute(sa.select(approvals).where(has_this_id)).first()
        if not row:
            raise Problem("approval_not_found", "There is no approval with this id.")
        return approval_of(row)

    def use(self, connection: sa.Connection, approval_id: str) -> bool:
        """Use up an approval within a claim's transaction. Return False if it has ended meanwhile."""
        return self._end(connection, approvals.c.id == approval_id, "used") == 1

    def outdate_all(self, connection: sa.Connection, tree_key: str) -> None:
        """End a tree's approvals, as an agent has started or reported since they were given."""
        self._end(connection, approvals.c.tree == tree_key, "outdated")

    def history(self, workspace: str | None, limit: int, before: ListPosition | None) -> list[Approval]:
        query = _newest_first(approvals.c.approved_at, workspace, limit, before)
        return list(map(approval_of, self._database.rows(query)))

    def _end(self, connection: sa.Connection, condition: sa.ColumnElement[bool], ending: Ending) -> int:
        update = approvals.update().where(condition, approvals.c.ended_at.is_(None))
        return connection.execute(update.values(ended_at=self._now, ended_as=ending)).rowcount


_OPEN_KEYS = sa.select(dismissals.c.workspace, dismissals.c.handoff_keys).where(
    dismissals.c.ended_at.is_(None)
)
_OPEN_KEYS_IN = _OPEN_KEYS.where(dismissals.c.workspace == sa.bindparam("workspace"))


class DismissalStore:
    """Keep an operator's "not this task". It names the task's newest handoff, so a new one escapes it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._now = database.backend.now

    def add(self, tree: str, workspace: str, keys: frozenset[str], request: DismissalRequest) -> Dismissal:
        """Store a dismissal in place of any earlier one of this task."""
        subject = _stored(tree=tree, workspace=workspace, task=request.task)
        dismissal_id = secrets.token_hex(20)
        insert = dismissals.insert().values(
            id=dismissal_id,
            handoff_keys=" ".join(sorted(keys)),
            dismissed_by=request.dismissed_by,
            reason=request.reason,
            dismissed_at=self._now,
            **subject,
        )
        with self._database.writing() as connection:
            self._end(connection, _matches(dismissals, subject), "replaced")
            connection.execute(insert)
            return self._find(connection, dismissal_id)

    def undo(self, dismissal_id: str) -> Dismissal:
        """End a dismissal. Leave one that has ended as it is, so that a retry is safe."""
        with self._database.writing() as connection:
            self._end(connection, dismissals.c.id == dismissal_id, "undone")
            return self._find(connection, dismissal_id)

    def keys(self, workspace: str | None = None) -> dict[str, frozenset[str]]:
        """Map each workspace, or only this one, to the keys of its dismissed handoffs."""
        rows = (
            self._database.rows(_OPEN_KEYS)
            if workspace is None
            else self._database.rows(_OPEN_KEYS_IN, workspace=stored_name(workspace))
        )
        keys: defaultdict[str, set[str]] = defaultdict(set)
        for row in rows:
            keys[name_of(row.workspace)].update(row.handoff_keys.split())
        return {name: frozenset(each) for name, each in keys.items()}

    def history(self, workspace: str | None, limit: int, before: ListPosition | None) -> list[Dismissal]:
        query = _newest_first(dismissals.c.dismissed_at, workspace, limit, before)
        return list(map(dismissal_of, self._database.rows(query)))

    def _find(self, connection: sa.Connection, dismissal_id: str) -> Dismissal:
        row = connection.execute(sa.select(dismissals).where(dismissals.c.id == dismissal_id)).first()
        if not row:
            raise Problem("dismissal_not_found", "There is no dismissal with this id.")
        return dismissal_of(row)

    def _end(self, connection: sa.Connection, condition: sa.ColumnElement[bool], ending: str) -> None:
        update = dismissals.update().where(condition, dismissals.c.ended_at.is_(None))
        connection.execute(update.values(ended_at=self._now, ended_as=ending))


def _stored(**names: str) -> dict[str, str]:
    return {column: stored_name(name) for column, name in names.items()}


def _matches(table: sa.Table, values: dict[str, str]) -> sa.ColumnElement[bool]:
    return sa.and_(*(table.c[column] == value for column, value in values.items()))


def _newest_first(
    time: sa.ColumnElement[int], workspace: str | None, limit: int, before: ListPosition | None
) -> sa.Select[Any]:
    table = time.table
    query = sa.select(table).order_by(time.desc(), table.c.id.desc()).limit(limit)
    if workspace is not None:
        query = query.where(table.c.workspace == stored_name(workspace))
    return query.where(sa.tuple_(time, table.c.id) < tuple(before)) if before else query
