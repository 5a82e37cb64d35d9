"""Holds a claim or an approval to the state that its caller saw."""

import re

from service.errors import Problem

_STATE_ID = re.compile(r"[0-9a-f]{32}")


def check_state_id(given: str, present: str, *, source: str) -> None:
    """`source` is the call that gives a `state_id`."""
    if given == present:
        return
    if _STATE_ID.fullmatch(given):
        cause = (
            "This is not the present `state_id`. "
            "The workspace or its handoff may have changed since, or an attempt may have ended."
        )
    else:
        cause = "`state_id` must be 32 hex digits, and this one is not."
    raise Problem("state_changed", f"{cause} Ask `{source}` for it.")
