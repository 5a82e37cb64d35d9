"""Asks a running service for the verdict on what a command line names."""

import os

from service.cli.local import STANDARD_INPUT, read_text
from service.client import Body, Client
from service.verdict.model import Options
from service.workspace.resolve import AUTO


def remote_verdict(
    url: str, token: str | None, workspace: str | None, handoff: str | None, options: Options
) -> Body:
    """A handoff that is a local file is uploaded. Any other name is for the service to find."""
    inputs = {
        "workspace": workspace,
        "branch": options.branch,
        "expect_head": options.expect_head,
        "lang": options.lang,
    }
    if handoff and handoff != AUTO and (handoff == STANDARD_INPUT or os.path.isfile(handoff)):
        inputs["content"] = read_text(handoff)
    else:
        inputs["handoff"] = handoff
    return Client(url, token).verdict(inputs)


def remote_head(url: str, token: str | None, workspace: str | None) -> str | None:
    state = Client(url, token).json("GET", "/v1/state", {"workspace": workspace}, members=["head"])
    return str(state["head"]) if state["head"] else None
