import pytest
from django.test import Client

from agentsettings.workspaces.models import Role
from agentsettings.workspaces.services.members import member_add
from agentsettings.workspaces.services.workspaces import workspace_create
from governor.support.staff import staff_add
from tests.benchmarks.scale.addresses import Subjects
from tests.benchmarks.scale.sites import site
from tests.support.api import Api
from tests.support.cast import make_user


@pytest.fixture(scope="module")
def subjects(django_db_setup, django_db_blocker):
    """Committed, since the sites are copies of the database."""
    with django_db_blocker.unblock():
        owner = workspace_create(make_user("owner"), name="Acme")
        yield Subjects(owner, member_add(make_user("member"), owner.workspace, Role.MEMBER))


@pytest.fixture(scope="module")
def clients(subjects):
    """Each is signed in, and sends a token too."""
    clients = {"staff": Client()}
    clients["staff"].force_login(staff_add(make_user("staff").email))
    for role, actor in {"owner": subjects.owner, "member": subjects.holder}.items():
        clients[role] = Api(actor).client
        clients[role].force_login(actor.user)
    return clients


@pytest.fixture(scope="module")
def sites(subjects, clients):
    with site(subjects, 1) as small, site(subjects, 10) as large:
        yield small, large
