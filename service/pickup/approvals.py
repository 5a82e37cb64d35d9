"""Gives and withdraws approvals: a person's yes to exactly the state that they saw."""

import re
from typing import TYPE_CHECKING

from service.errors import Problem
from service.pickup.judging import check_head
from service.pickup.looks import Looks
from service.pickup.state_ids import check_state_id
from service.store.model import Approval, ApprovalRequest
from service.verdict.model import Options
from service.workspace.resolve import Selection, resolve

if TYPE_CHECKING:
    from service.store.approvals import ApprovalStore
    from service.store.claims import Store

_APPROVAL_ID = re.compile(r"[0-9a-f]{1,100}")


class Approvals:
    def __init__(self, looks: Looks, store: "Store | None") -> None:
        self._looks = looks
        self._optional_store = store

    @property
    def _store(self) -> "ApprovalStore":
        if self._optional_store is None:
            raise Problem("store_unavailable", "Approvals need a claim store, and this process has none.")
        return self._optional_store.approvals

    def give(self, selection: Selection, options: Options, request: ApprovalRequest) -> Approval:
        """Succeeds only if a fresh scan gives the state that the person saw."""
        seen = self._looks.observe(resolve(selection, self._looks.mount), fresh=True)
        check_head(seen.facts.git, options.expect_head)
        check_state_id(request.state_id, seen.state_id, source="GET /v1/pickup")
        return self._store.add(seen.tree, seen.workspace, seen.handoff_file, request)

    def withdraw(self, approval_id: str) -> None:
        if not _APPROVAL_ID.fullmatch(approval_id):
            raise Problem("approval_not_found", "There is no approval with this id.")
        self._store.end(approval_id, "withdrawn")
