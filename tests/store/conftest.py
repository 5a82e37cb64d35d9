import pytest
import sqlalchemy as sa

from tests.store.operating import Operator


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/claims.sqlite"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def operator(serve, database_url):
    return Operator(serve(database_url=database_url))


@pytest.fixture
def sql(database_url):
    """A connection of somebody other than Pickup."""
    engine = sa.create_engine(database_url, poolclass=sa.NullPool)
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        yield connection
