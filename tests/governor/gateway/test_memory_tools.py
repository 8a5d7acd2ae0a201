import pytest

from agentsettings.common.errors import Forbidden, NotFound
from agentsettings.workspaces.models import AuditEvent
from capabilities.memories.services import memory_create
from capabilities.models import Memory
from governor.inbox import memory_proposals
from governor.inbox.kinds import Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from profiles.services.editing import profile_update
from tests.support.pages import text
from tests.support.server import eventually

YES = Answer(approves=True)


def test_reading_follows_the_policy_as_it_is_now(connect, owner):
    memory_create(owner, name="outage", content="The cache failed", kind="episodic")
    memory_create(owner, name="plants", content="Water them")
    agent = connect()
    assert [m["name"] for m in agent.result("memory.search", query="cache")["memories"]] == [
        "outage"
    ]
    assert agent.result("memory.read", name="outage")["content"] == "The cache failed"
    profile_update(
        owner,
        owner.workspace.profiles.get(slug="helper"),
        {"memory_policy": {"read_kinds": ["semantic"]}},
    )
    assert "no memory" in agent.refusal("memory.read", name="outage")


def test_a_proposal_is_stored_only_once_approved(connect, admin, member, pages, monkeypatch):
    monkeypatch.setattr(memory_proposals, "MAX_PER_RUN", 1)
    agent = connect()
    proposal = agent.result("memory.propose", content="Builds need Node")
    assert agent.result("memory.propose", content="Builds need Node") == proposal
    assert "may propose 1" in agent.refusal("memory.propose", content="More")
    assert "Builds need Node" in text(pages.get("inbox"))
    assert agent.result("memory.search")["memories"] == []
    with pytest.raises(Forbidden):
        decision_take(member, proposal["decision_id"], YES)
    decision_take(admin, proposal["decision_id"], YES)
    assert agent.result("memory.read", name="builds-need-node")["scope"] == "project"


def test_direct_writes_need_their_switch(connect):
    agent = connect(capability_allowlist=["supacloud.full"])
    assert "memory__create" not in agent.tools()
    assert "Allow memory.create" in agent.refusal("memory.create", content="Hello")


def test_admins_never_see_a_personal_call(connect, admin, member):
    agent = connect(
        capability_allowlist=["supacloud.full"],
        allow_memory_create=True,
        autonomy_level="supervised",
        interactive_approvals=True,
        memory_policy={"read_scopes": ["personal"], "allow_personal": True},
    )
    note = {"name": "zebra", "content": "A zebra", "scope": "personal"}
    call = agent.start("memory.create", **note)
    approval = eventually(Decision.objects.pending().first)
    decision_take(admin, approval.pk, YES)
    assert not call.result(30).is_error
    proposal_id = agent.result("memory.propose", **note)["decision_id"]
    with pytest.raises(NotFound):
        decision_take(admin, proposal_id, YES)
    decision_take(member, proposal_id, YES)
    agent.refusal("memory.read", name="zebra-3")

    assert set(Memory.objects.values_list("name", "owner")) == {
        ("zebra", member.user.pk),
        ("zebra-2", member.user.pk),
    }
    assert "zebra" not in str([approval.payload, *AuditEvent.objects.values()])
