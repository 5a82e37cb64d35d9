"""The approver's token, and `task` as a way to name a handoff."""

import pytest

from tests.store.operating import Operator


@pytest.mark.parametrize("token", ["agents", None])
def test_only_the_approver_speaks_for_a_person(serve, shop, token):
    shop.hand_off()
    shop.write("src/cart.py")
    client = serve(token=token, approver_token="people")
    agent, approver = Operator(client, token), Operator(client, "people")
    dismissal = approver.dismiss().json
    refused = [agent.dismiss(), agent.undo(dismissal), agent.approve()]
    assert approver.undo(dismissal).status_code == 204
    key = {"Idempotency-Key": "one"}
    refused += [agent.take("ana", key)]
    claim = approver.take("ana", key).json
    refused += [agent.take("ana", key)]
    assert {(each.status_code, each.json.get("code")) for each in refused} == {(403, "approver_required")}

    agent.release(claim)
    assert agent.take().json["code"] == "confirmation_required"
    assert approver.approve().status_code == 201
    assert agent.take().json["confirmed_by"] == "ana"


def test_a_task_stands_in_for_a_handoff_on_every_route(serve, shop, root):
    (root / "log.txt").write_text("VAT is off by a cent\n")
    vat = "261222-0900-vat.md"
    text = shop.text(snapshot=vat, more=f"transcript: {root}/log.txt\n")
    shop.hand_off(text.replace("cart-totals", "vat"), vat)
    shop.hand_off()
    operator = Operator(serve(transcript_root=str(root)))
    for route in ("pickup", "resolve", "validate", "drift", "summary", "changes"):
        assert operator.client.get(f"/v1/{route}?workspace=shop&task=vat").json["handoff"]["snapshot"] == vat
        assert operator.client.get(f"/v1/{route}?workspace=shop&task=tax").json["tasks"] == [
            "cart-totals",
            "vat",
        ]
    assert (
        "off by a cent"
        in operator.post("transcript", task="vat", authorized=True, reason="why", query="VAT").text
    )
    assert operator.approve(task="vat").json["task"] == "vat"
    assert operator.take(task="vat", handoff="auto").json["task"] == "vat"
    for other in ({"handoff": "none"}, {"handoff": vat}, {"content": "auto"}, {"prompt": "auto"}):
        assert list(operator.post("pickup", task="vat", **other).json["errors"]) == ["task"]
