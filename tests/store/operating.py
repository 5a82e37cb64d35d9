"""Send an operator's requests about `shop`, or about the workspace that is named."""


def plain(step="Round each line", goal="Totals are off."):
    return f"# Cart\n\n## Goal\n{goal}\n\n## Next steps\n- {step} in `src/cart.py`\n"


class Operator:
    def __init__(self, client, token=None):
        self.client = client
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def post(self, route, headers=None, **body):
        headers = self._headers | (headers or {})
        return self.client.post(f"/v1/{route}", json={"workspace": "shop"} | body, headers=headers)

    def delete(self, route, made, **request):
        return self.client.delete(f"/v1/{route}/{made['id']}", headers=self._headers, **request)

    def listed(self, route, member="status", **query):
        response = self.client.get(f"/v1/{route}", query_string=query, headers=self._headers)
        assert response.status_code == 200, response.text
        return [item[member] for item in response.json["items"]]

    def verdict(self, **inputs):
        response = self.post("pickup", immediate=True, **inputs)
        assert response.status_code == 200, response.text
        return response.json

    def reasons(self, **inputs):
        return self.verdict(**inputs)["reasons"]

    def context(self, **inputs):
        return self.post("summary", {"Accept": "text/markdown"}, immediate=True, **inputs).text

    def approve(self, **inputs):
        return self.post(
            "approvals", approved_by="ana", state_id=self.verdict(**inputs)["state_id"], **inputs
        )

    def take(self, confirmed_by=None, headers=None, **inputs):
        body = {"holder": "agent-1", "immediate": True, "state_id": self.verdict(**inputs)["state_id"]}
        body |= {"confirmed_by": confirmed_by} if confirmed_by else {}
        return self.post("claims", headers, **body, **inputs)

    def release(self, claim, **body):
        assert self.delete("claims", claim, json=body).status_code == 204

    def attempt(self, agent=lambda: None, outcome="done", note="", **inputs):
        """Claim with a person's yes, run the agent, and release."""
        claim = self.take("ana", **inputs).json
        assert "id" in claim, claim
        agent()
        self.release(claim, outcome=outcome, note=note)
        return claim

    def dismiss(self, task="cart-totals", **more):
        return self.post("dismissals", task=task, dismissed_by="ana", **more)

    def undo(self, dismissal):
        return self.delete("dismissals", dismissal)
