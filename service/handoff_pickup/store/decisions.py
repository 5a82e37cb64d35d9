"""Store what people decide: a yes to one state of a workspace, and a no to one task."""

import secrets
from collections import defaultdict
from collections.abc import Collection
from typing import Any, Literal

import sqlalchemy as sa

from handoff_pickup.errors import Problem
from handoff_pickup.store.database import Database
from handoff_pickup.store.model import (
    Approval,
    ApprovalRequest,
    Approved,
    Dismissal,
    DismissalRequest,
    DismissedHandoff,
    Folder,
    ListPosition,
)
from handoff_pickup.store.tables import (
    approval_of,
    approvals,
    dismissal_of,
    dismissals,
    folder_columns,
    is_row_of,
    name_of,
    stored_name,
    trees,
)

Ending = Literal["used", "withdrawn", "outdated", "replaced"]


class ApprovalStore:
    """Keep a person's yes to one state of a workspace, until it is used or no longer holds."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._now = database.backend.now

    def add(self, about: Approved, request: ApprovalRequest) -> Approval:
        """Store an approval in place of any earlier one of this handoff."""
        subject = _stored(tree=about.tree, workspace=about.workspace, handoff_file=about.handoff_file)
        approval_id = secrets.token_hex(20)
        insert = approvals.insert().values(
            id=approval_id,
            approved_at=self._now,
            attempts=about.attempts,
            task=about.task and stored_name(about.task),
            workspace_state=about.workspace_state,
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

    def history(
        self, names: Collection[str] | None, limit: int, before: ListPosition | None
    ) -> list[Approval]:
        query = _newest_first(approvals.c.approved_at, names, limit, before)
        return list(map(approval_of, self._database.rows(query)))

    def _end(self, connection: sa.Connection, condition: sa.ColumnElement[bool], ending: Ending) -> int:
        update = approvals.update().where(condition, approvals.c.ended_at.is_(None))
        return connection.execute(update.values(ended_at=self._now, ended_as=ending)).rowcount


_IS_OPEN = dismissals.c.ended_at.is_(None)
_IS_ANY_OPEN = sa.select(dismissals.c.id).where(_IS_OPEN).limit(1)
_OPEN_KEYS = sa.select(dismissals.c.workspace, dismissals.c.handoff_keys).where(_IS_OPEN)
_INODES = sa.select(trees.c.tree, trees.c.inode).where(
    trees.c.tree.in_(sa.select(dismissals.c.tree).where(_IS_OPEN)), trees.c.inode.is_not(None)
)


class DismissalStore:
    """Keep an operator's "not this task". It names the task's newest handoff, so a new one escapes it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._now = database.backend.now

    def add(
        self,
        about: DismissedHandoff,
        folder: Folder | None,
        request: DismissalRequest,
        replaced: Collection[str],
    ) -> Dismissal:
        """Store a dismissal in place of any earlier one of this task, and of those in `replaced`."""
        subject = _stored(tree=about.tree, workspace=about.workspace, task=request.task)
        dismissal_id = secrets.token_hex(20)
        insert = dismissals.insert().values(
            id=dismissal_id,
            handoff_keys=" ".join(sorted(about.keys)),
            branch=about.branch and stored_name(about.branch),
            dismissed_by=request.dismissed_by,
            reason=request.reason,
            dismissed_at=self._now,
            **subject,
        )
        with self._database.writing() as connection:
            if folder:
                self._database.backend.lock_folder(connection, folder.inode)  # as a claim does
                self._note_folder(connection, subject["tree"], folder)
            self._end(connection, _matches(dismissals, subject) | dismissals.c.id.in_(replaced), "replaced")
            connection.execute(insert)
            return self._find(connection, dismissal_id)

    def _note_folder(self, connection: sa.Connection, tree_key: str, folder: Folder) -> None:
        """Let the dismissal follow a move, although the tree may never have been claimed."""
        columns = folder_columns(folder)
        insert = self._database.backend.insert(trees).values(tree=tree_key, fence=0, **columns)
        connection.execute(
            insert.on_conflict_do_update(index_elements=["tree"], set_=columns, where=is_row_of(folder))
        )

    def end(self, dismissal_id: str, ending: Literal["undone", "overtaken"]) -> Dismissal:
        """End a dismissal. Leave one that has ended as it is, so that a retry is safe."""
        with self._database.writing(fail_fast=ending == "overtaken") as connection:
            self._end(connection, dismissals.c.id == dismissal_id, ending)
            return self._find(connection, dismissal_id)

    def is_any_open(self) -> bool:
        return bool(self._database.rows(_IS_ANY_OPEN))

    def keys(self) -> dict[str, frozenset[str]]:
        """Map each workspace, by the name that it had then, to the keys of its dismissed handoffs."""
        keys: defaultdict[str, set[str]] = defaultdict(set)
        for row in self._database.rows(_OPEN_KEYS):
            keys[name_of(row.workspace)].update(row.handoff_keys.split())
        return {name: frozenset(each) for name, each in keys.items()}

    def inodes(self) -> dict[str, str]:
        """Map each working tree that has an open dismissal to the inode that its folder had."""
        return {name_of(row.tree): row.inode for row in self._database.rows(_INODES)}

    def history(
        self, names: Collection[str] | None, limit: int, before: ListPosition | None
    ) -> list[Dismissal]:
        query = _newest_first(dismissals.c.dismissed_at, names, limit, before)
        return list(map(dismissal_of, self._database.rows(query)))

    def _find(self, connection: sa.Connection, dismissal_id: str) -> Dismissal:
        row = connection.execute(sa.select(dismissals).where(dismissals.c.id == dismissal_id)).first()
        if not row:
            raise Problem("dismissal_not_found", "There is no dismissal with this id.")
        return dismissal_of(row)

    def _end(self, connection: sa.Connection, condition: sa.ColumnElement[bool], ending: str) -> None:
        update = dismissals.update().where(condition, _IS_OPEN)
        connection.execute(update.values(ended_at=self._now, ended_as=ending))


def _stored(**names: str) -> dict[str, str]:
    return {column: stored_name(name) for column, name in names.items()}


def _matches(table: sa.Table, values: dict[str, str]) -> sa.ColumnElement[bool]:
    return sa.and_(*(table.c[column] == value for column, value in values.items()))


def _newest_first(
    time: sa.ColumnElement[int], names: Collection[str] | None, limit: int, before: ListPosition | None
) -> sa.Select[Any]:
    """Select a page of the workspace that has had these names, or of every workspace."""
    table = time.table
    query = sa.select(table).order_by(time.desc(), table.c.id.desc()).limit(limit)
    if names is not None:
        query = query.where(table.c.workspace.in_([stored_name(name) for name in names]))
    return query.where(sa.tuple_(time, table.c.id) < tuple(before)) if before else query
