"""The example responses of `openapi.yaml`. They are the demo's own answers, recorded by `make openapi`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RESPONSES_FILE = Path(__file__).with_suffix(".json")


@dataclass(frozen=True)
class Recorded:
    """One operation's answer to one request."""

    operation: str
    status: int
    media_type: str
    name: str  # of the example request, or the error's code
    summary: str
    value: object


def write_responses(answers: list[Recorded], file: Path) -> None:
    """An answer that several operations give is written once, with their names."""
    entries: dict[str, dict[str, Any]] = {}
    for answer in answers:
        entry = dict(vars(answer))
        del entry["operation"]
        shared = entries.setdefault(json.dumps(entry), {"operations": []} | entry)
        shared["operations"].append(answer.operation)
    file.write_text(json.dumps(list(entries.values()), indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def add_response_examples(document: dict[str, Any]) -> None:
    """Each answer goes under `components`, and the responses of its operations refer to it."""
    operations = {
        described["operationId"]: described
        for methods in document["paths"].values()
        for described in methods.values()
    }
    components = document["components"].setdefault("examples", {})
    for entry in json.loads(RESPONSES_FILE.read_text(encoding="utf-8")):
        key = _unique_key(entry, components)
        components[key] = {"summary": entry["summary"], "value": entry["value"]}
        for name in entry["operations"]:
            content = operations[name]["responses"][str(entry["status"])]["content"][entry["media_type"]]
            content.setdefault("examples", {})[entry["name"]] = {"$ref": f"#/components/examples/{key}"}


def _unique_key(entry: dict[str, Any], taken: dict[str, Any]) -> str:
    """Such as `unauthorized`, `getPickup.proceed` or `getSummary.consistent.markdown`."""
    name: str = entry["name"]
    if entry["status"] >= 400 and name not in taken:
        return name
    key = f"{entry['operations'][0]}.{name}"
    return f"{key}.{entry['media_type'].partition('/')[2]}" if key in taken else key
