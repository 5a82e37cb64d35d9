"""Every example of `openapi.yaml`: the demo answers the requests, and the responses are its answers."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from handoff_pickup.api.examples import RESPONSES_FILE
from handoff_pickup.errors import PROBLEMS
from tests.server import Server

TOP = Path(__file__).parents[2]
SPEC = yaml.load((TOP / "openapi.yaml").read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
OPERATIONS = {
    operation["operationId"]: operation | {"method": method.upper(), "path": path}
    for path, methods in SPEC["paths"].items()
    for method, operation in methods.items()
}
# The operation that ends what another one makes, so that the next example finds the demo as it was.
UNDONE_BY = {"takeClaim": "releaseClaim", "giveApproval": "withdrawApproval", "dismissTask": "undoDismissal"}


@pytest.fixture(scope="module")
def demo():
    with Server("--demo", workers=1) as server:
        yield server


def check_against(schema, value):
    Draft202012Validator(schema | {"components": SPEC["components"]}).validate(value)


def examples_in(content):
    """The values by name, with references followed."""
    components = SPEC["components"]["examples"]
    return {
        name: (components[example["$ref"].rpartition("/")[2]] if "$ref" in example else example)["value"]
        for name, example in content.get("examples", {}).items()
    }


def example_requests(operation):
    """Each example body. For a query: the prefilled form, alone and with each other field's example."""
    if "requestBody" in operation:
        content = operation["requestBody"]["content"]["application/json"]
        bodies = list(examples_in(content).values())
        for body in bodies:
            check_against(content["schema"], body)
        return bodies
    query = [parameter for parameter in operation.get("parameters", ()) if parameter["in"] == "query"]
    prefilled = {parameter["name"]: parameter["example"] for parameter in query if "example" in parameter}
    others = [{each["name"]: value} for each in query for value in each["schema"].get("examples", ())]
    return [prefilled | other for other in [{}, *others]]


def send(demo, name, inputs, made_id=None):
    """Checks that the answer is a success, and that it fits its schema."""
    operation = OPERATIONS[name]
    if "state_id" in inputs:
        route = inputs["state_id"].removeprefix("from GET ")
        inputs = inputs | {"state_id": demo.call("GET", route, workspace=inputs["workspace"])[1]["state_id"]}
    body, query = (inputs, {}) if "requestBody" in operation else (None, inputs)
    status, answer = demo.call(operation["method"], operation["path"].format(id=made_id), body, **query)
    assert 200 <= status < 300, (inputs, answer)
    if content := operation["responses"][str(status)].get("content", {}).get("application/json"):
        check_against(content["schema"], answer)
    return answer


def maker_of(operation):
    collection = operation["path"].partition("/{id}")[0]
    return SPEC["paths"][collection]["post"]["operationId"]


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_demo_answers_each_example_request(demo, name):
    operation = OPERATIONS[name]
    requests = example_requests(operation)
    assert requests
    for inputs in requests:
        if "{id}" in operation["path"]:
            maker = maker_of(operation)
            made = send(demo, maker, example_requests(OPERATIONS[maker])[0])
            send(demo, name, inputs, made["id"])
        else:
            maker, made = name, send(demo, name, inputs)
        if maker in UNDONE_BY and UNDONE_BY[maker] != name:
            send(demo, UNDONE_BY[maker], {}, made["id"])


@pytest.mark.parametrize("name", ["takeClaim", "giveApproval"])
def test_an_example_body_sent_as_it_is_says_where_to_get_a_state_id(demo, name):
    for body in example_requests(OPERATIONS[name]):
        status, problem = demo.call("POST", OPERATIONS[name]["path"], body)
        assert status == 409
        assert "`state_id`" in problem["detail"]
        assert body["state_id"].removeprefix("from ") in problem["detail"]
        assert "changed" not in problem["detail"]


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_response_has_examples_that_fit_its_schema_and_its_status(name):
    for status, response in OPERATIONS[name]["responses"].items():
        for content in response.get("content", {}).values():
            examples = examples_in(content)
            assert examples, (status, "run `make openapi`")
            for value in examples.values():
                check_against(content["schema"], value)
            if int(status) >= 400:
                listed = {code for code in PROBLEMS if f"`{code}`" in response["description"]}
                shown = {key: (value["code"], value["status"]) for key, value in examples.items()}
                assert shown == {code: (code, int(status)) for code in listed}


def test_an_example_verdict_has_reasons_unless_it_is_proceed():
    examples = examples_in(OPERATIONS["getPickup"]["responses"]["200"]["content"]["application/json"])
    shown = {name: (verdict["decision"], bool(verdict["reasons"])) for name, verdict in examples.items()}
    assert shown == {
        "proceed": ("proceed", False),
        "confirm": ("confirm", True),
        "blocked": ("blocked", True),
        "approved": ("proceed", False),
    }


def test_the_example_of_each_field_fits_that_field():
    fields = [
        each for schema in SPEC["components"]["schemas"].values() for each in schema["properties"].values()
    ]
    examples = [(field, example) for field in fields for example in field.get("examples", ())]
    assert examples
    for field, example in examples:
        check_against(field, example)


def test_the_example_responses_are_what_the_demo_answers_today(tmp_path):
    fresh = tmp_path / "responses.json"
    subprocess.run([sys.executable, TOP / "tools/record_examples.py", fresh], check=True, timeout=300)

    def answers(file):
        """Without the one that quotes Git, whose wording differs between its versions."""
        return [each for each in json.loads(file.read_text()) if each["name"] != "git_unreadable"]

    assert answers(fresh) == answers(RESPONSES_FILE), "run `make openapi`"
