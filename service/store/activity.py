"""Reads what a verdict needs of the store: a working tree's latest claim, and its open approvals."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import sqlalchemy as sa

from service.store.database import Database
from service.store.model import NO_ACTIVITY, Activity, Approval, AttemptedHandoff, Claim
from service.store.rows import approval_of, claim_of
from service.store.tables import approvals, claims, stored_name, trees

_IS_OPEN = approvals.c.ended_at.is_(None)
_OPEN_APPROVALS = sa.select(approvals).where(_IS_OPEN).order_by(approvals.c.approved_at, approvals.c.id)
_LATEST_CLAIMS = trees.join(claims, sa.and_(claims.c.tree == trees.c.tree, claims.c.fence == trees.c.fence))


class ActivityReader:
    """Given a `connection`, a method reads within that connection's transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._now = database.backend.now
        self._claims = sa.select(*claims.c, self._now.label("now"))
        self._of_tree = self._one_row_about_a_tree()
        self._version = self._sums_of_all_activity()
        database.prepare(self._of_tree)  # every verdict runs it

    def _one_row_about_a_tree(self) -> sa.Select[Any]:
        """Its latest claim, all null if it has none, and whether it has an open approval."""
        asked = sa.select(sa.cast(sa.bindparam("key"), sa.Text).label("tree")).subquery("asked")
        others = claims.alias("others")
        last_fence = sa.select(sa.func.max(others.c.fence)).where(others.c.tree == asked.c.tree)
        is_latest = sa.and_(claims.c.tree == asked.c.tree, claims.c.fence == last_fence.scalar_subquery())
        has_approvals = sa.exists().where(approvals.c.tree == asked.c.tree, _IS_OPEN).label("has_approvals")
        return self._claims.add_columns(has_approvals).select_from(asked.outerjoin(claims, is_latest))

    def of_tree(self, tree: str, connection: sa.Connection | None = None) -> Activity:
        key = stored_name(tree)
        if connection is None:
            row = self._database.look_up(self._of_tree, key)
        else:
            row = connection.execute(self._of_tree, {"key": key}).one()
        latest = claim_of(row) if row.id else None
        if not row.has_approvals:
            return Activity(latest) if latest else NO_ACTIVITY
        rows = self._rows(_OPEN_APPROVALS.where(approvals.c.tree == key), connection)
        return Activity(latest, tuple(map(approval_of, rows)))

    def of_all_trees(self) -> dict[str, Activity]:
        """A tree with no claim and no open approval is left out."""
        latest_claims = map(claim_of, self._rows(self._claims.select_from(_LATEST_CLAIMS)))
        latest = {claim.tree: claim for claim in latest_claims}
        approved: defaultdict[str, list[Approval]] = defaultdict(list)
        for approval in map(approval_of, self._rows(_OPEN_APPROVALS)):
            approved[approval.tree].append(approval)
        return {tree: Activity(latest.get(tree), tuple(approved[tree])) for tree in {*latest, *approved}}

    def last_claim_on(
        self, tree: str, handoff: AttemptedHandoff, connection: sa.Connection | None = None
    ) -> Claim | None:
        """The last claim that took it over, or that failed after its agent wrote it."""
        bears_on_it = claims.c.handoff == handoff.key
        if handoff.written_ms is not None:
            bears_on_it |= sa.and_(
                claims.c.workspace == stored_name(handoff.workspace),
                claims.c.outcome == "failed",
                claims.c.taken_at <= handoff.written_ms,
                claims.c.ended_at > handoff.written_ms,
            )
        query = self._claims.where(claims.c.tree == stored_name(tree), bears_on_it)
        rows = self._rows(query.order_by(claims.c.fence.desc()).limit(1), connection)
        return claim_of(rows[0]) if rows else None

    def version(self) -> Hashable:
        """Changes whenever `of_all_trees` would, also when a claim expires, and costs far less."""
        return tuple(self._rows(self._version)[0])

    def _sums_of_all_activity(self) -> sa.Select[Any]:
        is_active = sa.and_(claims.c.ended_at.is_(None), claims.c.expires_at > self._now)
        of_claims = sa.select(
            sa.func.sum(claims.c.fence).label("fences"),
            sa.func.count(claims.c.outcome).label("outcomes"),
            sa.func.sum(sa.case((is_active, claims.c.expires_at))).label("expiries"),
        ).select_from(_LATEST_CLAIMS)
        of_approvals = sa.select(sa.func.sum(approvals.c.approved_at)).where(_IS_OPEN)
        return of_claims.add_columns(of_approvals.scalar_subquery())

    def _rows(self, query: sa.Select[Any], connection: sa.Connection | None = None) -> list[sa.Row[Any]]:
        if connection is not None:
            return list(connection.execute(query))
        with self._database.reading() as own_connection:
            return list(own_connection.execute(query))
