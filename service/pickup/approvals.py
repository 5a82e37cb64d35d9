"""Gives and withdraws approvals: a person's yes to exactly the state that they saw."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from service.errors import Problem
from service.pickup.judging import Judge
from service.pickup.looks import Looks
from service.pickup.state_ids import check_state_id
from service.store.model import Approval, ApprovalRequest
from service.verdict.model import Options
from service.workspace.resolve import Selection, resolve

if TYPE_CHECKING:
    from service.store.claims import Store

_APPROVAL_ID = re.compile(r"[0-9a-f]{1,100}")


class Approvals:
    def __init__(self, looks: Looks, store: "Store | None") -> None:
        self._looks = looks
        self._optional_store = store

    @property
    def _store(self) -> "Store":
        if self._optional_store is None:
            raise Problem("store_unavailable", "Approvals need a claim store, and this process has none.")
        return self._optional_store

    def give(self, selection: Selection, options: Options, request: ApprovalRequest) -> Approval:
        """Succeeds only if a fresh scan, and the attempts so far, are what the person saw."""
        seen = self._looks.observe(resolve(selection, self._looks.mount), fresh=True)
        verdict = Judge(self._looks, self._store).verdict_to_act_on(seen, options)
        check_state_id(request.state_id, verdict.state_id, source="GET /v1/pickup")
        stored, attempts = replace(request, state_id=seen.state_id), verdict.standing.attempts
        approval = self._store.approvals.add(seen.tree, seen.workspace, seen.handoff_file, stored, attempts)
        return replace(approval, state_id=request.state_id)

    def withdraw(self, approval_id: str) -> None:
        if not _APPROVAL_ID.fullmatch(approval_id):
            raise Problem("approval_not_found", "There is no approval with this id.")
        self._store.approvals.end(approval_id, "withdrawn")
