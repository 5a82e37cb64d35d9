"""Takes, renews, ends and lists claims. A claim covers a whole working tree."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from service.digests import digest_of
from service.errors import Problem
from service.pickup.judging import judge_now
from service.pickup.looks import Looks
from service.pickup.paging import Page, PageRequest, first_page
from service.store.model import Claim, ClaimRequest, claimed
from service.verdict.model import Options, Verdict
from service.workspace.resolve import Selection, find_workspace, resolve

if TYPE_CHECKING:
    from service.store.claims import Store

_CLAIM_ID = re.compile(r"[0-9a-f]{1,100}")
_FENCE = re.compile(r"[0-9]{1,18}")  # a longer number would not fit the database's integers


@dataclass(frozen=True)
class Freed:
    tree: str
    claim: Claim | None  # None if nobody held the tree


class Claims:
    def __init__(self, looks: Looks, store: "Store | None") -> None:
        self._looks = looks
        self._mount = looks.mount
        self._optional_store = store

    @property
    def _store(self) -> "Store":
        if self._optional_store is None:
            raise Problem("store_unavailable", "Claims need a claim store, and this process has none.")
        return self._optional_store

    def take(self, selection: Selection, options: Options, request: ClaimRequest) -> Claim:
        """Succeeds only if nobody holds the tree, and a fresh scan gives the state that was confirmed."""
        target = resolve(selection, self._mount)
        tree = self._looks.tree_of(target.workspace)
        digest = digest_of([self._mount.name(target.workspace), request.holder, request.state_id])
        if claim := self._claim_of_earlier_try(tree, request, digest):
            return claim
        seen = self._looks.observe(target, fresh=True)
        try:
            # Other claims are left out of this verdict: the store itself refuses a second holder.
            _check_confirmed(judge_now(seen, options, claims=None), request)
        except Problem:
            # Somebody may have taken the tree during the scan and begun to edit. That is the better answer.
            if claim := self._claim_of_earlier_try(tree, request, digest):
                return claim
            raise
        return self._store.take(tree, seen.workspace, request, digest)

    def _claim_of_earlier_try(self, tree: str, request: ClaimRequest, digest: str) -> Claim | None:
        """The claim that this same request has already got, if any. Raises if somebody else has the tree."""
        # The holder is read first. If our first try wins between the reads, the second read finds it.
        held = self._store.active(tree)
        if own := self._store.retried(tree, request, digest):
            return own
        if held:
            raise claimed(held)
        return None

    def renew(self, claim_id: str, ttl_seconds: int | None = None) -> Claim:
        _check_id(claim_id)
        return self._store.renew(claim_id, ttl_seconds)

    def release(self, claim_id: str) -> Claim:
        _check_id(claim_id)
        return self._store.release(claim_id)

    def free(self, workspace: str) -> Freed:
        """An operator's release, which needs no id. It works on a deleted workspace too."""
        tree = self._tree_even_if_deleted(workspace)
        claim = self._store.free(tree)
        if claim is None:
            self._check_exists(workspace)
        return Freed(tree, claim)

    def history(self, workspace: str | None, page: PageRequest) -> Page[Claim]:
        """Newest first. A deleted workspace keeps its history."""
        tree = self._tree_even_if_deleted(workspace)
        # One more than the page holds, to learn whether another page follows.
        claims = self._store.history(tree, page.limit + 1, _fence_in(page))
        if not claims and page.cursor is None:
            self._check_exists(workspace)
        return first_page(claims, page.limit, name=lambda claim: str(claim.fence))

    def _tree_even_if_deleted(self, workspace: str | None) -> str:
        return self._looks.tree_of(self._mount.locate(workspace or "."))

    def _check_exists(self, workspace: str | None) -> None:
        """A name with no claims and no folder is probably misspelt, so it gets an error."""
        find_workspace(workspace, self._mount)


def _check_id(claim_id: str) -> None:
    if not _CLAIM_ID.fullmatch(claim_id):
        raise Problem("claim_not_found", "There is no claim with this id.")


def _fence_in(page: PageRequest) -> int | None:
    """The fence that the page before ended on. A cursor from another list gives 0, and so an empty page."""
    if page.after is None:
        return None
    return int(page.after) if _FENCE.fullmatch(page.after) else 0


def _check_confirmed(verdict: Verdict, request: ClaimRequest) -> None:
    if verdict.seen.state_id != request.state_id:
        detail = "The workspace or its handoff has changed since that verdict. Ask again."
        raise Problem("state_changed", detail)
    if "handoff_empty" in verdict.reasons:
        raise Problem("handoff_empty", "The handoff is empty, so there is nothing to take over.")
    if verdict.decision != "proceed" and not request.confirmed_by:
        detail = "Show the brief to a person, and pass their name as `confirmed_by`."
        raise Problem("confirmation_required", detail, reasons=list(verdict.reasons))
