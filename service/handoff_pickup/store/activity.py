"""Reads what a verdict needs of the store: a working tree's names, latest claim and open approvals."""

from collections import defaultdict
from collections.abc import Collection, Hashable
from typing import Any

import sqlalchemy as sa

from handoff_pickup.store.database import Database
from handoff_pickup.store.model import NO_ACTIVITY, Activity, Approval, Folder
from handoff_pickup.store.rows import approval_of, claim_of, name_of, select_claims
from handoff_pickup.store.tables import approvals, claims, stored_name, trees

_NAMES_PER_QUERY = 900  # an older SQLite takes 999 parameters
_IS_OPEN = approvals.c.ended_at.is_(None)
_OPEN_APPROVALS = sa.select(approvals).where(_IS_OPEN).order_by(approvals.c.approved_at, approvals.c.id)
# An outer join makes SQLite start from the trees. Otherwise it may read every claim.
_LATEST_CLAIMS = trees.outerjoin(
    claims, sa.and_(claims.c.tree == trees.c.tree, claims.c.fence == trees.c.fence)
)
_WITH_INODE = sa.select(trees.c.tree, trees.c.stamps).where(trees.c.inode == sa.bindparam("inode"))


class ActivityReader:
    """Given a `connection`, a method reads within that connection's transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._now = database.backend.now
        self._claims = select_claims(self._now)
        self._latest = self._claims.select_from(_LATEST_CLAIMS)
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

    def names_of(
        self, tree: str, folder: Folder | None, connection: sa.Connection | None = None
    ) -> tuple[str, ...]:
        """List the tree's name, and then those under which its folder was claimed before it was moved."""
        if folder is None:
            return (tree,)
        rows = self._rows(_WITH_INODE, connection, inode=folder.inode)
        names = {name_of(row.tree) for row in rows if folder.stamps.intersection(row.stamps.split())}
        return (tree, *sorted(names - {tree}))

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

    def of_trees(self, names: Collection[str]) -> dict[str, Activity]:
        """Read many trees' activity at once. Every name is in the result."""
        keys, rows = list(map(stored_name, names)), []
        for start in range(0, len(keys), _NAMES_PER_QUERY):
            rows += self._rows(self._latest.where(trees.c.tree.in_(keys[start : start + _NAMES_PER_QUERY])))
        found = self._with_approvals(rows)
        return {name: found.get(name, NO_ACTIVITY) for name in names}

    def of_all_trees(self) -> dict[str, Activity]:
        """A tree with no claim and no open approval is left out."""
        return self._with_approvals(self._rows(self._latest))

    def _with_approvals(self, latest_claims: list[sa.Row[Any]]) -> dict[str, Activity]:
        latest = {name_of(row.tree): claim_of(row) for row in latest_claims if row.id}
        approved: defaultdict[str, list[Approval]] = defaultdict(list)
        for approval in map(approval_of, self._rows(_OPEN_APPROVALS)):
            approved[approval.tree].append(approval)
        return {tree: Activity(latest.get(tree), tuple(approved[tree])) for tree in {*latest, *approved}}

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

    def _rows(
        self, query: sa.Select[Any], connection: sa.Connection | None = None, **values: object
    ) -> list[sa.Row[Any]]:
        if connection is not None:
            return list(connection.execute(query, values))
        with self._database.reading() as own_connection:
            return list(own_connection.execute(query, values))
