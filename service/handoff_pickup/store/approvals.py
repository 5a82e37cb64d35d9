"""Keeps a person's yes to one state of a workspace, until it is used or no longer holds."""

import secrets
from typing import Literal

import sqlalchemy as sa

from handoff_pickup.errors import Problem
from handoff_pickup.store.database import Database
from handoff_pickup.store.model import Approval, ApprovalRequest
from handoff_pickup.store.rows import approval_of
from handoff_pickup.store.tables import approvals, stored_name

Ending = Literal["used", "withdrawn", "outdated", "replaced"]


class ApprovalStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._now = database.backend.now

    def add(
        self, tree: str, workspace: str, handoff_file: str, request: ApprovalRequest, attempts: str | None
    ) -> Approval:
        """Takes the place of any earlier approval of this handoff."""
        subject = {
            "tree": stored_name(tree),
            "workspace": stored_name(workspace),
            "handoff_file": stored_name(handoff_file),
        }
        is_same_subject = sa.and_(*(approvals.c[column] == value for column, value in subject.items()))
        approval_id = secrets.token_hex(20)
        insert = approvals.insert().values(
            id=approval_id, approved_at=self._now, attempts=attempts, **subject, **vars(request)
        )
        with self._database.writing() as connection:
            self._end(connection, is_same_subject, "replaced")
            connection.execute(insert)
            added = sa.select(approvals).where(approvals.c.id == approval_id)
            return approval_of(connection.execute(added).one())

    def end(self, approval_id: str, ending: Ending) -> None:
        """Ending one that has ended changes nothing, so a retry is safe."""
        has_this_id = approvals.c.id == approval_id
        with self._database.writing(fail_fast=ending == "outdated") as connection:
            self._end(connection, has_this_id, ending)
            if not connection.execute(sa.select(approvals.c.id).where(has_this_id)).first():
                raise Problem("approval_not_found", "There is no approval with this id.")

    def use(self, connection: sa.Connection, approval_id: str) -> bool:
        """Within a claim's transaction. False if the approval has ended since it was read."""
        return self._end(connection, approvals.c.id == approval_id, "used") == 1

    def outdate_all(self, connection: sa.Connection, tree_key: str) -> None:
        """For when an agent starts or reports its outcome, which whoever approved did not know."""
        self._end(connection, approvals.c.tree == tree_key, "outdated")

    def _end(self, connection: sa.Connection, condition: sa.ColumnElement[bool], ending: Ending) -> int:
        update = approvals.update().where(condition, approvals.c.ended_at.is_(None))
        return connection.execute(update.values(ended_at=self._now, ended_as=ending)).rowcount
