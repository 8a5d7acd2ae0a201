import os
from contextlib import ExitStack

import pytest
from django.db import connection

from tests.backup.sites import Site
from tests.support.deployment import Deployment, fresh_database


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def site(tmp_path_factory, stack):
    """Makes an empty site with keys of its own, by default on the engine that the suite runs on."""

    def new(engine=connection.vendor):
        if engine == "postgresql" and not os.environ.get("TEST_DATABASE_URL"):
            pytest.skip("`make test-postgres` runs this")
        database = stack.enter_context(fresh_database()) if engine == "postgresql" else {}
        return Site(tmp_path_factory.mktemp("site"), **database)

    return new


@pytest.fixture
def serve(stack):
    def start(site):
        server = Deployment(site.directory, 1, site.shared)
        stack.enter_context(server.api)
        return stack.enter_context(server)

    return start
