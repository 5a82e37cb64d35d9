"""Takes, renews and ends claims. The database enforces the single holder and supplies the clock."""

import mmap
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote

import sqlalchemy as sa

from service.errors import Problem
from service.store.database import Database
from service.store.model import Claim, ClaimRequest, ClaimStatus, claimed
from service.store.tables import claims, trees

_PROBE_SECONDS = 1.0

# Made before the workers fork, so that one worker's failed write is known to all at once.
_WRITE_FAILED = mmap.mmap(-1, 1)


def _key(name: str) -> str:
    """A folder's name need not be UTF-8, and a database's text must be."""
    return quote(name, errors="surrogateescape")


def _time(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


def _claim(row: sa.Row[Any]) -> Claim:
    has_lapsed = row.ended_at is None and row.expires_at <= row.now
    status: ClaimStatus = row.ended_as or ("expired" if has_lapsed else "active")
    ended_at = row.expires_at if has_lapsed else row.ended_at
    return Claim(
        id=row.id,
        tree=unquote(row.tree, errors="surrogateescape"),
        workspace=unquote(row.workspace, errors="surrogateescape"),
        fence=row.fence,
        holder=row.holder,
        confirmed_by=row.confirmed_by,
        state_id=row.state_id,
        status=status,
        taken_at=_time(row.taken_at),
        expires_at=_time(row.expires_at),
        ended_at=ended_at and _time(ended_at),
    )


class Store:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._now = database.now
        self._columns = (*claims.c, database.now.label("now"))
        self._is_active = sa.and_(claims.c.ended_at.is_(None), claims.c.expires_at > database.now)
        self._all_active = sa.select(*self._columns).where(self._is_active)
        self._active_on_tree = database.prepare(self._all_active.where(claims.c.tree == sa.bindparam("key")))
        self._probed_at = float("-inf")

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _writing(self) -> Iterator[sa.Connection]:
        try:
            with self._database.writing() as connection:
                yield connection
        except Problem as problem:
            if problem.code == "store_unavailable":
                _WRITE_FAILED[0] = 1
            raise

    def active(self, tree: str) -> Claim | None:
        row = self._active_on_tree(_key(tree))
        return _claim(row) if row else None

    def all_active(self) -> dict[str, Claim]:
        with self._database.reading() as connection:
            return {claim.tree: claim for claim in map(_claim, connection.execute(self._all_active))}

    def check_writable(self, *, now: bool = False) -> None:
        """A full store still answers reads. So write what a claim would, and take it back."""
        is_due = now or time.monotonic() - self._probed_at > _PROBE_SECONDS
        if not (is_due or _WRITE_FAILED[0] or self._database.is_short_of_space()):
            return
        tree = f"/probe/{secrets.token_hex(8)}"  # no tree's name starts with a slash
        with self._writing() as connection:
            self._insert(
                connection, tree, tree, ClaimRequest("probe", ""), "", self._next_fence(connection, tree)
            )
            connection.execute(claims.delete().where(claims.c.tree == tree))
            connection.execute(trees.delete().where(trees.c.tree == tree))
        _WRITE_FAILED[0], self._probed_at = 0, time.monotonic()

    def retried(self, tree: str, request: ClaimRequest, digest: str) -> Claim | None:
        """The claim that an earlier request with the same `Idempotency-Key` got."""
        with self._database.reading() as connection:
            return self._retried(connection, _key(tree), request, digest)

    def _retried(
        self, connection: sa.Connection, tree: str, request: ClaimRequest, digest: str
    ) -> Claim | None:
        if request.idempotency_key is None:
            return None
        same_key = sa.and_(claims.c.tree == tree, claims.c.idempotency_key == request.idempotency_key)
        if not (row := connection.execute(sa.select(*self._columns).where(same_key)).first()):
            return None
        if row.request_digest != digest:
            raise Problem(
                "idempotency_key_reused", "This Idempotency-Key was used for a different claim request."
            )
        if (claim := _claim(row)).status != "active":
            raise Problem(
                "claim_expired", f"The claim with this Idempotency-Key is {claim.status}. Use a new key."
            )
        return claim

    def take(self, tree: str, workspace: str, request: ClaimRequest, digest: str) -> Claim:
        tree = _key(tree)
        with self._writing() as connection:
            fence = self._next_fence(connection, tree)
            if claim := self._retried(connection, tree, request, digest):
                connection.rollback()
                return claim
            is_open = sa.and_(claims.c.tree == tree, claims.c.ended_at.is_(None))
            lapsed = claims.update().where(is_open, claims.c.expires_at <= self._now)
            connection.execute(lapsed.values(ended_at=claims.c.expires_at, ended_as="expired"))
            if row := connection.execute(sa.select(*self._columns).where(is_open)).first():
                raise claimed(_claim(row))
            return self._insert(connection, tree, _key(workspace), request, digest, fence)

    def _next_fence(self, connection: sa.Connection, tree: str) -> int:
        """Also locks the tree's row until the transaction ends."""
        insert = self._database.insert(trees).values(tree=tree, fence=1)
        upsert = insert.on_conflict_do_update(index_elements=["tree"], set_={"fence": trees.c.fence + 1})
        return int(connection.execute(upsert.returning(trees.c.fence)).scalar_one())

    def _insert(
        self,
        connection: sa.Connection,
        tree: str,
        workspace: str,
        request: ClaimRequest,
        digest: str,
        fence: int,
    ) -> Claim:
        insert = claims.insert().values(
            id=secrets.token_hex(20),
            tree=tree,
            workspace=workspace,
            fence=fence,
            request_digest=digest,
            taken_at=self._now,
            expires_at=self._now + request.ttl_seconds * 1000,
            **vars(request),
        )
        return _claim(connection.execute(insert.returning(*self._columns)).one())

    def renew(self, claim_id: str, ttl_seconds: int | None) -> Claim:
        """Extends it from now, by default for as long as it was first taken."""
        expires_at = self._now + (claims.c.ttl_seconds if ttl_seconds is None else ttl_seconds) * 1000
        claim, was_active = self._update(claim_id, expires_at=expires_at)
        if not was_active:
            raise Problem("claim_expired", f"The claim is {claim.status}. Stop the agent, or claim again.")
        return claim

    def release(self, claim_id: str) -> Claim:
        """Releasing an ended claim changes nothing, so a retry is safe."""
        return self._update(claim_id, ended_at=self._now, ended_as="released")[0]

    def _update(self, claim_id: str, **values: object) -> tuple[Claim, bool]:
        with self._writing() as connection:
            update = claims.update().where(claims.c.id == claim_id, self._is_active).values(**values)
            updated = connection.execute(update.returning(*self._columns)).first()
            row = (
                updated
                or connection.execute(sa.select(*self._columns).where(claims.c.id == claim_id)).first()
            )
        if not row:
            raise Problem("claim_not_found", "There is no claim with this id.")
        return _claim(row), updated is not None

    def free(self, tree: str) -> Claim | None:
        """An operator's release, which needs no id."""
        with self._writing() as connection:
            update = claims.update().where(claims.c.tree == _key(tree), self._is_active)
            row = connection.execute(
                update.values(ended_at=self._now, ended_as="freed").returning(*self._columns)
            ).first()
        return _claim(row) if row else None

    def history(self, tree: str, limit: int, before_fence: int | None) -> list[Claim]:
        """Newest first."""
        query = sa.select(*self._columns).where(claims.c.tree == _key(tree))
        if before_fence is not None:
            query = query.where(claims.c.fence < before_fence)
        with self._database.reading() as connection:
            return [
                _claim(row) for row in connection.execute(query.order_by(claims.c.fence.desc()).limit(limit))
            ]
