import pytest

from agentsettings.workspaces.models import Scope
from agentsettings.workspaces.services.tokens import token_create
from governor.machines.services import machine_connect
from governor.runs.runner_tokens import runner_token_issue
from governor.support.urls import site
from governor.triggers.workflows.definitions import workflow_create
from governor.triggers.workflows.running import workflow_start
from tests.support.cast import launch
from tests.support.staff import Staff


@pytest.fixture
def staff(owner):
    """In the Support group, and in no workspace."""
    return Staff()


@pytest.fixture
def rows(owner, profile):
    """A row of each model on the site, by model. Each can be acted on."""
    launch(owner, profile)
    workflow_create(owner, name="ship", steps=[{"prompt": "Do it."}])
    workflow_start(owner, "ship", project="default", task="Go", source="api")
    token_create(owner, name="laptop", scope=Scope.RUN, days=1)
    machine_connect(owner, key="laptop", name="laptop")
    runner_token_issue(owner, name="builders", groups=[])
    first = {model: model.objects.order_by("pk").first() for model in site._registry}
    return first | {type(profile): profile}
