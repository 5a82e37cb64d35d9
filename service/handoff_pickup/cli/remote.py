"""`pickup check --url`, which asks a running service."""

import os
from dataclasses import dataclass

from handoff_pickup.cli.checker import Checker
from handoff_pickup.cli.report import Report, check_report
from handoff_pickup.cli.text_input import STANDARD_INPUT, read_text
from handoff_pickup.client import Client
from handoff_pickup.workspace.resolve import AUTO


@dataclass(frozen=True)
class RemoteChecker(Checker):
    url: str

    def report(self) -> Report:
        """A handoff that is a local file is uploaded. Any other name is for the service to find."""
        inputs = {
            "workspace": self.workspace,
            "branch": self.options.branch,
            "expect_head": self.options.expect_head,
            "lang": self.options.lang,
        }
        handoff = self.handoff
        if handoff and handoff != AUTO and (handoff == STANDARD_INPUT or os.path.isfile(handoff)):
            inputs["content"] = read_text(handoff)
        else:
            inputs["handoff"] = handoff
        body = self._client().verdict(inputs)
        return check_report(body, self.gate.judge_body(body), folder=".")

    def head(self) -> str | None:
        state = self._client().json("GET", "/v1/state", {"workspace": self.workspace}, members=["head"])
        return str(state["head"]) if state["head"] else None

    def _client(self) -> Client:
        return Client(self.url, self.settings.token)
