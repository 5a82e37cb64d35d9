"""Options must never let through more than they say."""

import re

import pytest


def test_tolerate_lets_unrelated_drift_proceed(shop, ask):
    shop.hand_off()
    shop.write("README.md")
    assert ask()["reasons"] == ["workspace_drifted"]
    assert ask(tolerate="unrelated")["decision"] == "proceed"


def test_tolerate_does_not_accept_drift_of_unknown_impact(shop, ask):
    shop.hand_off(files=["nothing/here.py"], completed="Some.", stop="Midway", step="Go on")
    shop.write("README.md")
    verdict = ask(tolerate="unrelated")
    assert (verdict["drift"]["status"], verdict["drift"]["impact"]) == ("drifted", "unknown")
    assert (verdict["decision"], verdict["reasons"]) == ("confirm", ["workspace_drifted"])


@pytest.mark.parametrize(
    ("created", "max_age", "reasons"),
    [
        ("", 2**31 - 1, ["too_old"]),
        ("", None, []),
        ('created: "2020-01-01T00:00:00+00:00"\n', 2**31 - 1, []),
        ('created: "2020-01-01T00:00:00+00:00"\n', 3600, ["too_old"]),
    ],
)
def test_an_uploaded_handoff_passes_max_age_only_by_its_date(shop, ask, created, max_age, reasons):
    content = re.sub(r"created: .*\n", created, shop.text())
    assert ask(content=content, max_age=max_age)["reasons"] == reasons


def kept_drift(client, **query):
    return client.get("/v1/drift", query_string={"workspace": "shop", **query}).json["drift"]


def test_a_kept_answer_is_not_reused_for_another_language(shop, client):
    shop.hand_off()
    shop.write("src/cart.py")
    messages = [kept_drift(client, lang=lang)["findings"][0]["message"] for lang in ("en", "en", "zh", "en")]
    assert [message.isascii() for message in messages] == [True, True, False, True]


def test_a_kept_answer_is_not_reused_for_another_branch(shop, client):
    shop.hand_off()
    shop.git("checkout", "-q", "--detach")
    statuses = [kept_drift(client, branch=branch)["status"] for branch in ("main", "main", "other", "main")]
    assert statuses == ["consistent", "consistent", "drifted", "consistent"]
