"""Links claims to the handoffs that they were taken on, and to those that their agents left."""

import json
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from handoff_pickup.store.database import Database
from handoff_pickup.store.model import Claim, HandoffDigests
from handoff_pickup.store.rows import claim_of, select_claims
from handoff_pickup.store.tables import claims, left_handoffs, stored_name

_ON_TREE = claims.c.tree == sa.bindparam("tree")
_TEXT, _IDENTITY = sa.bindparam("text", type_=sa.Text), sa.bindparam("identity", type_=sa.Text)
# A handoff is in doubt if its writer then failed, or never reported back.
_ENDED_BADLY = sa.func.coalesce(claims.c.outcome, claims.c.ended_as, "expired").not_in(("done", "released"))


def _last_fence(*conditions: sa.ColumnElement[bool]) -> sa.ScalarSelect[Any]:
    return sa.select(sa.func.max(claims.c.fence)).where(*conditions).correlate(None).scalar_subquery()


class AttemptStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        select = select_claims(database.backend.now)
        in_workspace = _last_fence(_ON_TREE, claims.c.workspace == sa.bindparam("workspace"))
        self._last_in = select.where(_ON_TREE, claims.c.fence == in_workspace)
        # One look-up in an index for each kind of link, so that a long history costs nothing.
        leavers = sa.select(left_handoffs.c.claim).where(left_handoffs.c.digest.in_([_TEXT, _IDENTITY]))
        self._linked = sa.union_all(
            select.where(_ON_TREE, claims.c.fence == _last_fence(_ON_TREE, claims.c.handoff == _TEXT)),
            select.where(_ON_TREE, claims.c.fence == _last_fence(_ON_TREE, claims.c.identity == _IDENTITY)),
            select.where(claims.c.id.in_(leavers), _ENDED_BADLY),
        )

    def last_in(self, tree: str, workspace: str) -> Claim | None:
        """Find the last claim that was taken through this workspace."""
        names = {"tree": stored_name(tree), "workspace": stored_name(workspace)}
        with self._database.reading() as connection:
            row = connection.execute(self._last_in, names).first()
        return claim_of(row) if row else None

    def linked_to(self, tree: str, handoff: HandoffDigests) -> list[Claim]:
        """List the last claims that were taken on the handoff, and those that left it in doubt."""
        with self._database.reading() as connection:
            rows = connection.execute(self._linked, {"tree": stored_name(tree), **handoff._asdict()})
            return [claim_of(row) for row in rows]

    def files_found_by(self, claim: Claim) -> dict[str, str]:
        """Return the `Takeover.found` that the claim began with."""
        with self._database.reading() as connection:
            found = connection.scalar(sa.select(claims.c.found).where(claims.c.id == claim.id))
        return dict(json.loads(found or "{}"))

    def note_identity(self, claim: Claim, identity: str) -> None:
        with self._database.writing(fail_fast=True) as connection:
            connection.execute(claims.update().where(claims.c.id == claim.id).values(identity=identity))

    def settle(self, claim: Claim, left: Collection[HandoffDigests]) -> None:
        """Note the handoffs that an ended claim left, unless somebody else has just done so."""
        with self._database.writing(fail_fast=True) as connection:
            self.note_left(connection, claim.id, left, claims.c.is_settled.is_(None))

    def note_left(
        self,
        connection: sa.Connection,
        claim_id: str,
        left: Collection[HandoffDigests] | None,
        *conditions: sa.ColumnElement[bool],
    ) -> None:
        """Settle a claim within a transaction. If `left` is None, the next look at its workspace will."""
        update = claims.update().where(claims.c.id == claim_id, *conditions)
        if connection.execute(update.values(is_settled=None if left is None else True)).rowcount and left:
            rows = [{"digest": digest, "claim": claim_id} for digest in set().union(*left)]
            connection.execute(self._database.backend.insert(left_handoffs).on_conflict_do_nothing(), rows)
