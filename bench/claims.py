"""Check that a long history slows down neither a claim nor a listing. Part of `make bench`."""

import sys
import tempfile
from functools import cache
from pathlib import Path

import sqlalchemy as sa

from bench.common import connect, get, median, repository, settle, use_plain_git
from bench.targets import in_turn, misses, show
from handoff_pickup.store import tables
from tests.postgres import Postgres
from tests.server import Server

ENDED_CLAIMS = 100_000
WORKSPACES = 20


def claim_and_release(server):
    body = {"workspace": "w0", "holder": "bench", "confirmed_by": "bench"}
    status, claim = server.call(
        "POST", "/v1/claims", body | {"state_id": server.verdict(workspace="w0")["state_id"]}
    )
    assert status == 201, claim
    server.call("DELETE", f"/v1/claims/{claim['id']}", outcome="done")


def add_history(url):
    """Repeat the store's one claim: half on its own tree, and half on trees that are long gone."""
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        claim = connection.execute(tables.claims.select()).one()._asdict()
        fences, gone = range(2, ENDED_CLAIMS // 2 + 2), [f"gone-{n}" for n in range(ENDED_CLAIMS // 2)]
        rows = [claim | {"id": f"a{fence}", "fence": fence} for fence in fences]
        rows += [claim | {"id": name, "tree": name, "workspace": name} for name in gone]
        connection.execute(tables.claims.insert(), rows)
        connection.execute(tables.trees.update().values(fence=fences[-1]))
        connection.execute(tables.trees.insert(), [{"tree": name, "fence": 1} for name in gone])


def compare(name, root, long_url, short_url):
    with (
        Server(root=root, database_url=long_url, workers=1) as long,
        Server(root=root, database_url=short_url, workers=1) as short,
    ):
        claim_and_release(long)
        claim_and_release(short)
        add_history(long_url)
        connection_to = cache(connect)  # made on first use, since the server closes an idle one

        def listing(server):
            get(connection_to(server), "/v1/workspaces")

        for what, action in (
            ("a verdict, a claim and its release", claim_and_release),
            ("a listing", listing),
        ):
            after, before = in_turn(
                lambda action=action: median(lambda: action(long), 3),
                lambda action=action: median(lambda: action(short), 3),
                20,
            )
            show(f"{name}: {what}", before * 1000, "ms")
            show(f"  after {ENDED_CLAIMS:,} ended claims", after / before, "x", 1.3)


def main():
    with tempfile.TemporaryDirectory(prefix="pickup-bench-") as folder:
        use_plain_git(folder)
        root = Path(folder, "fleet")
        settle([repository(root / f"w{number}", 50) for number in range(WORKSPACES)])
        compare("SQLite", root, f"sqlite:///{folder}/long.sqlite", f"sqlite:///{folder}/short.sqlite")
        if Postgres.programs():
            with Postgres() as postgres:
                compare("PostgreSQL", root, postgres.new_database(), postgres.new_database())
    sys.exit(bool(misses))


if __name__ == "__main__":
    main()
