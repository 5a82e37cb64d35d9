"""`wait`. How soon it answers is measured by the benchmark. Here, a missed change gives a 304."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from handoff_pickup.app.waiting import _Question
from tests.builder import Workspace
from tests.server import Server, eventually
from tests.store.operating import Operator

VERDICT = "/v1/pickup?workspace=shop"
FLEET = "/v1/workspaces?handoff=auto"


@pytest.fixture
def serve(serve):
    """Make apps whose background loop runs, as a server's does."""

    def make(**settings):
        client = serve(**settings)
        client.application.pickup.start_background_work()
        return client

    return make


@pytest.fixture
def asked(monkeypatch):
    """Counts the answers that are made for waiting requests."""
    count, ask = [], _Question.ask_again

    def counting(*arguments):
        ask(*arguments)
        count.append(1)

    monkeypatch.setattr(_Question, "ask_again", counting)
    return count


@pytest.fixture
def waiting(asked):
    @contextmanager
    def wait_on(client, path):
        """Gives a future of the response. It must come long before the wait is over."""
        time.sleep(0.05)  # a scan of files that were saved a moment ago is not kept
        headers = {"If-None-Match": client.get(path).headers["ETag"]}
        asked.clear()
        with ThreadPoolExecutor(1) as pool:
            response = pool.submit(client.get, f"{path}&wait=30", headers=headers)
            eventually(lambda: asked)
            yield response
            assert response.result(timeout=20).status_code != 304

    return wait_on


@pytest.mark.parametrize("watch", [True, False])
@pytest.mark.parametrize("path", [VERDICT, FLEET])
def test_an_edit_and_a_commit_end_the_wait(serve, shop, waiting, watch, path):
    shop.hand_off()
    client = serve(watch=watch)
    with waiting(client, path) as response:
        shop.write("src/cart.py", "edited\n")
    assert "drifted" in response.result().text
    with waiting(client, path):
        shop.git("commit", "-qam", "Edit")


@pytest.mark.parametrize("path", [VERDICT, FLEET])
def test_a_dismissal_its_undoing_and_a_late_note_of_another_replica_end_the_wait(
    serve, shop, waiting, database_url, path
):
    shop.hand_off()
    client, replica = serve(database_url=database_url), Operator(serve(database_url=database_url))
    with waiting(client, path) as response:
        dismissal = replica.dismiss().json
    assert "task_dismissed" in response.result().text
    with waiting(client, path):
        replica.undo(dismissal)
    claim = replica.attempt(outcome="failed")
    with waiting(client, path) as response:
        replica.release(claim, note="No database.")
    assert "No database." in response.result().text


def test_a_decision_that_is_taken_back_restores_no_earlier_version_of_the_store(operator, shop):
    """The watcher reads the version and then the rows, so its rows may be newer than its version."""
    shop.hand_off()
    version = operator.client.application.pickup.store.activity.version
    versions = [version()]
    for route, decide in (("dismissals", operator.dismiss), ("approvals", operator.approve)):
        operator.delete(route, decide().json)
        versions.append(version())
    assert len(set(versions)) == 3


@pytest.mark.parametrize("path", [VERDICT, FLEET])
def test_approvals_claims_and_expiries_of_another_replica_end_the_wait(
    serve, shop, waiting, database_url, path
):
    shop.hand_off()
    client, replica = serve(database_url=database_url), serve(database_url=database_url)
    state = {"workspace": "shop", "state_id": client.get(VERDICT).json["state_id"]}
    with waiting(client, path) as response:
        replica.post("/v1/approvals", json=state | {"approved_by": "on-call"})
    assert '"decision":"proceed"' in response.result().text
    with waiting(client, path) as response:
        claim = replica.post("/v1/claims", json=state | {"holder": "agent-1"}).json
    assert '"decision":"blocked"' in response.result().text
    replica.post(f"/v1/claims/{claim['id']}/renew", json={"ttl_seconds": 2})
    with waiting(client, path) as response:
        pass
    assert '"status":"expired"' in response.result().text


def test_growing_too_old_ends_the_wait(client, shop, waiting):
    shop.write("HANDOFF.md", "# Cart\n\n## Next steps\n- Round each line of `src/cart.py`\n")
    with waiting(client, f"{VERDICT}&handoff=HANDOFF.md&max_age=2") as response:
        pass
    assert "too_old" in response.result().json["reasons"]


def test_a_new_workspace_and_a_removed_handoff_end_the_wait(client, root, shop, waiting):
    shop.hand_off()
    with waiting(client, FLEET) as response:
        Workspace.make(root / "other").hand_off()
    assert response.result().json["total"] == 2
    with waiting(client, VERDICT) as response:
        (root / "shop/.agent/handoff/latest.md").unlink()
    assert response.result().json["code"] == "handoff_not_found"


@pytest.mark.parametrize("path", [VERDICT, FLEET])
def test_while_nothing_changes_it_asks_only_at_the_start_and_the_end(client, shop, asked, path):
    shop.hand_off()
    time.sleep(0.05)
    client.get(VERDICT)  # stores the record; a listing whose own record came second would ask once more
    headers = {"If-None-Match": client.get(path).headers["ETag"]}
    assert (client.get(f"{path}&wait=1", headers=headers).status_code, len(asked)) == (304, 2)
    assert client.get(f"{path}&wait=30", headers={"If-None-Match": '"older"'}).status_code == 200
    assert client.get(f"{path}&wait=61").status_code == 422


def test_a_full_worker_refuses_more_waiters_answers_the_rest_and_still_stops(root, shop):
    shop.hand_off()
    with Server(root=root, workers=1) as server:

        def send(wait):
            connection = server.connect()
            connection.request("GET", f"{VERDICT}&wait={wait}", headers={"If-None-Match": etag})
            return connection

        def refusal():
            waiters.append(send(wait=60))  # the last try may have taken the place of one
            with closing(send(wait=1)) as connection:
                response = connection.getresponse()
                return response.status == 503 and response.getheader("Retry-After")

        etag = "none"
        with closing(send(wait=0)) as first:
            etag = first.getresponse().getheader("ETag")
        waiters = [send(wait=60) for _ in range(257)]
        assert eventually(refusal) == "2"
        assert (server.call("GET", "/readyz")[0], server.verdict(workspace="shop")["workspace"]) == (
            200,
            "shop",
        )
        server.process.send_signal(signal.SIGTERM)
        assert sorted(waiter.getresponse().status for waiter in waiters)[:255] == [304] * 255
        for waiter in waiters:
            waiter.close()


def test_clients_that_hang_up_free_their_places(root, shop):
    shop.hand_off()
    with Server(root=root, workers=1) as server:

        def wait_briefly():
            return server.call("GET", f"{VERDICT}&wait=1", headers={"If-None-Match": "*"})[0]

        waiters = [server.connect() for _ in range(257)]
        for waiter in waiters:
            waiter.request("GET", f"{VERDICT}&wait=60", headers={"If-None-Match": "*"})
        eventually(lambda: '"status": 503' in server.log)
        assert wait_briefly() == 503
        for waiter in waiters:
            waiter.close()
        eventually(lambda: server.log.count('"status": 304') == 256, seconds=20)
        assert wait_briefly() == 304
