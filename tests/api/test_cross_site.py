"""Another site's page cannot make a browser change anything."""

import pytest

OTHER_SITES = [
    {"Sec-Fetch-Site": "cross-site", "Origin": "https://other.example"},
    {"Sec-Fetch-Site": "same-site", "Origin": "http://localhost:3000"},
    {"Sec-Fetch-Site": "cross-site"},
    {"Origin": "http://other.example"},
    {"Origin": "http://localhost.other.example"},
    {"Origin": "http://pickup.example:3000", "Host": "pickup.example:8000"},
    {"Origin": "null"},
]
OWN_PAGES_AND_PROGRAMS = [
    {},
    {"Sec-Fetch-Site": "same-origin", "Origin": "https://any-proxy.example"},
    {"Origin": "http://localhost:8000", "Host": "localhost:8000"},
    {"Origin": "http://proxy.example:81", "X-Forwarded-Host": "proxy.example:81, inner"},
    {"Origin": "http://pickup.example:81", "Host": "pickup.example"},
    {"Origin": "http://pickup.example", "Host": "127.0.0.1:8000"},
]


@pytest.mark.parametrize("token", [None, "sesame"])
def test_only_pickups_own_pages_and_programs_may_approve_or_withdraw(serve, shop, token):
    shop.hand_off()
    client = serve(token=token, allowed_hosts=frozenset({"pickup.example"}))
    auth = ("anyone", token) if token else None

    def verdict():
        return client.get("/v1/pickup?workspace=shop", auth=auth, headers=OTHER_SITES[0]).json

    body = {"workspace": "shop", "state_id": verdict()["state_id"], "approved_by": "Ada"}
    for headers in OTHER_SITES:
        response = client.post("/v1/approvals", json=body, auth=auth, headers=headers)
        assert (response.status_code, response.json.get("code")) == (403, "cross_site"), headers
    assert verdict()["approved_by"] is None

    for headers in OWN_PAGES_AND_PROGRAMS:
        response = client.post("/v1/approvals", json=body, auth=auth, headers=headers)
        assert response.status_code == 201, headers
    for headers in OTHER_SITES:
        path = f"/v1/approvals/{response.json['id']}"
        assert client.delete(path, auth=auth, headers=headers).status_code == 403, headers
    assert verdict()["approved_by"] == "Ada"
