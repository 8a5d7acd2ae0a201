"""One cast for every test: an owner, an admin and a member of Acme, and an outsider."""

import gc

import pytest
from django.core.cache import cache
from django.db import connection, transaction
from django.test import TransactionTestCase
from hypothesis import HealthCheck, settings

from agentsettings.workspaces.models import Role
from agentsettings.workspaces.services.members import member_add
from agentsettings.workspaces.services.workspaces import workspace_create
from tests.support.api import Api
from tests.support.cast import make_profile, make_user
from tests.support.pages import Pages
from tests.support.server import serving
from tests.support.upstreams import Upstream

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """What is loaded by now stays, and the collector would spend much of the run walking it."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture
def owner(db):
    cache.clear()  # Its table is not a model's, so Django does not empty it between tests.
    return workspace_create(make_user("owner"), name="Acme")


@pytest.fixture
def workspace(owner):
    return owner.workspace


@pytest.fixture
def admin(workspace):
    return member_add(make_user("admin"), workspace, Role.ADMIN)


@pytest.fixture
def member(workspace):
    return member_add(make_user("member"), workspace, Role.MEMBER)


@pytest.fixture
def outsider(owner):
    """Owns another workspace and is a superuser, neither of which may help in Acme."""
    user = make_user("outsider")
    user.is_superuser = True
    user.save()
    return workspace_create(user, name="Elsewhere")


@pytest.fixture
def profile(owner):
    return make_profile(owner, "Helper")


@pytest.fixture
def api(owner):
    return Api(owner)


@pytest.fixture
def pages(owner):
    return Pages(owner)


@pytest.fixture
def server(transactional_db):
    """The address of the whole application, served by uvicorn on loopback."""
    with serving() as url:
        yield url


@pytest.fixture
def upstream():
    with Upstream() as running:
        yield running


@pytest.fixture(scope="session", autouse=True)
def quick_flush():
    """Django's own flush also rebuilds every permission, which takes longer than most tests."""

    def empty_tables(self):
        kept = {"auth_permission", "django_content_type"}
        with transaction.atomic(), connection.cursor() as cursor:
            for table in set(connection.introspection.django_table_names()) - kept:
                cursor.execute(f"DELETE FROM {table}")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", empty_tables)
        yield
