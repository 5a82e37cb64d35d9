"""Writes `example_responses.json`, or the file that is given as an argument."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import structlog
from werkzeug.test import TestResponse

from handoff_pickup.api.example_requests import EXAMPLES
from handoff_pickup.api.example_responses import RESPONSES_FILE, Recorded, write_responses
from handoff_pickup.api.operation import JSON, Operation
from handoff_pickup.api.recording.failures import FAILURES
from handoff_pickup.api.recording.stage import Stage
from handoff_pickup.api.recording.stand_ins import with_stand_ins
from handoff_pickup.api.spec import documented_operations, error_codes

_METRIC_SHOWN = "pickup_decisions_total"


def record(stage: Stage) -> Iterator[Recorded]:
    # The failures come last, since they add broken workspaces to the demo.
    for operation in documented_operations():
        yield from _successes(stage, operation)
    for operation in documented_operations():
        yield from _failures(stage, operation)


def _successes(stage: Stage, operation: Operation) -> Iterator[Recorded]:
    media_types = [JSON, *operation.text_types] if operation.output else operation.text_types
    for example in EXAMPLES[operation.name]:
        for media_type in media_types:
            stage.restart()
            made = {"id": stage.make(example.after)} if example.after else {}
            response = stage.send_exactly(operation.name, example.inputs | made, {"Accept": media_type})
            if response.status_code != operation.status:
                sys.exit(f"The example `{example.name}` of {operation.name} failed: {response.text}")
            yield _recorded(stage, operation, example.name, example.summary, response)


def _failures(stage: Stage, operation: Operation) -> Iterator[Recorded]:
    for code in error_codes(operation):
        stage.restart()
        response = FAILURES[code](stage, operation)
        if not response.is_json or response.get_json().get("code") != code:
            sys.exit(f"{operation.name} should have failed with `{code}`, but answered: {response.text}")
        yield _recorded(stage, operation, code, code, response)


def _recorded(
    stage: Stage, operation: Operation, name: str, summary: str, response: TestResponse
) -> Recorded:
    text = with_stand_ins(response.text, stage.folder)
    if response.mimetype == "text/plain":  # the metrics, most of which measure time
        text = "".join(line for line in text.splitlines(keepends=True) if _METRIC_SHOWN in line)
    value = json.loads(text) if response.is_json else text
    return Recorded(operation.name, response.status_code, response.mimetype or "", name, summary, value)


def main(file: Path) -> None:
    os.environ["TZ"] = "UTC"
    time.tzset()
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())  # the failures are on purpose
    with tempfile.TemporaryDirectory() as folder, closing(Stage(os.path.realpath(folder))) as stage:
        write_responses(list(record(stage)), file)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else RESPONSES_FILE)
