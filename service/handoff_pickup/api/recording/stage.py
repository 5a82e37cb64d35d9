"""The demo, served in this process, and the means to send an example to it."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from werkzeug.test import TestResponse

from handoff_pickup.api.app import App
from handoff_pickup.api.example_requests import EXAMPLES, FROM_GET
from handoff_pickup.api.routes import OPERATIONS
from handoff_pickup.demo import build_demo
from handoff_pickup.settings import Settings

_OPERATIONS = {operation.name: operation for operation in OPERATIONS}
_REQUEST_ID = {"X-Request-ID": "job-7"}
UNKNOWN_STATE_ID = "0" * 32
UNKNOWN_ID = "0" * 40


class Stage:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._settings = build_demo(folder, Settings(root=folder, watch=False))
        self._start()

    def _start(self, **settings: Any) -> None:
        fresh_store: dict[str, Any] = {"state_dir": tempfile.mkdtemp(dir=self.folder)}
        self.app = App(replace(self._settings, **fresh_store | settings))
        self._is_untouched = not settings

    def close(self) -> None:
        self.app.close()

    def restart(self, **settings: Any) -> None:
        """Leaves the demo with an empty store and these settings, so that no example affects the next."""
        if settings or not self._is_untouched:
            self.app.close()
            self._start(**settings)

    def write(self, path: str, data: bytes) -> None:
        file = Path(self._settings.root, path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)

    def send(self, name: str, headers: dict[str, str] | None = None, **changes: object) -> TestResponse:
        """Sends the operation's first example, with some inputs changed. None takes an input away."""
        inputs = EXAMPLES[name][0].inputs | changes
        return self.send_exactly(
            name, {key: each for key, each in inputs.items() if each is not None}, headers
        )

    def send_exactly(
        self, name: str, inputs: dict[str, object], headers: dict[str, str] | None = None
    ) -> TestResponse:
        """`id` among the inputs goes into the path."""
        operation, inputs = _OPERATIONS[name], dict(inputs)
        if (state_id := str(inputs.get("state_id"))).startswith(FROM_GET):
            inputs["state_id"] = self._state_id(state_id.removeprefix(FROM_GET), inputs["workspace"])
        response = self.app.test_client().open(
            operation.path.format(id=inputs.pop("id", UNKNOWN_ID)),
            method=operation.method,
            headers=_REQUEST_ID | (headers or {}),
            json=inputs if operation.method == "POST" else None,
            query_string=None if operation.method == "POST" else inputs,
        )
        if response.status_code == 201:
            self._is_untouched = False
        return response

    def make(self, name: str, headers: dict[str, str] | None = None) -> str:
        """Sends an example that creates something, and returns its id."""
        made: str = self.send(name, headers).get_json()["id"]
        return made

    def _state_id(self, route: str, workspace: object) -> object:
        response = self.app.test_client().get(route, query_string={"workspace": workspace})
        return response.get_json().get("state_id", UNKNOWN_STATE_ID)
