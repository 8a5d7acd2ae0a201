import pytest

from governor.machines.services import machine_connect, machine_revoke
from governor.protocol.bridge import PROJECT_HEADER
from governor.runs.models import Run
from profiles.services.lifecycle import profile_promote
from tests.support.cast import launch, make_profile
from tests.support.mcp import post

FACTS = {"key": "laptop", "name": "laptop", "system": "linux", "version": "1", "clients": {}}


@pytest.fixture
def machine(server, member):
    return machine_connect(member, **FACTS)


def ask(server, token, method="tools/list", **params):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return post(server, token, message, **{PROJECT_HEADER: "default"})


def test_a_machine_lists_what_its_session_would_get_and_can_do_no_more(server, owner, machine):
    credential = machine[1]
    profile_promote(owner, make_profile(owner, capability_allowlist=["project.list"]))
    names = {tool["name"] for tool in ask(server, credential).json()["result"]["tools"]}
    assert "project__list" in names
    assert "task__list" not in names
    for method in ("tools/call", "agentsettings/judge", "prompts/get", "resources/read"):
        assert ask(server, credential, method, name="project__list").status_code == 403
    assert post(server, credential).status_code == 401
    assert not Run.objects.exists()


def test_only_a_usable_machine_can_list(server, owner, machine):
    assert ask(server, launch(owner).token).status_code == 401
    assert ask(server, machine[1]).status_code == 200
    machine_revoke(owner, machine[0].pk)
    assert ask(server, machine[1]).status_code == 401
