"""What a run would like remembered. No run can read it until a person approves."""

from typing import Any

from django.db import transaction

from agentsettings.common.errors import Conflict
from agentsettings.workspaces.access import Actor, Right, lock_workspace
from capabilities.memories.services import free_name, memory_create
from capabilities.models import Memory
from governor.inbox.kinds import Answer, Kind
from governor.inbox.models import Audience, Decision
from governor.inbox.services import RunIds, decision_raise

MAX_PER_RUN = 20


class MemoryProposal(Kind):
    name, label = "memory_proposal", "Memory proposal"
    is_proposal = True
    changes_access = False

    def right_to_decide(self, actor: Actor, decision: Decision) -> Right:
        is_their_own = decision.audience == Audience.PERSON and actor.token_id is None
        return Right.RUN if is_their_own else self.right

    def details(self, decision: Decision) -> dict[str, Any]:
        return dict(decision.payload)

    def apply(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        if answer.approves:
            name = free_name(actor, decision.payload["name"])
            memory_create(actor, **decision.payload | {"name": name})


@transaction.atomic
def propose(run: RunIds, draft: Memory) -> Decision:
    """Proposing the same memory again returns the earlier decision."""
    payload = {
        "name": draft.name,
        "content": draft.content,
        "kind": draft.kind,
        "scope": draft.scope,
        "project": draft.project and draft.project.name,
    }
    lock_workspace(run.workspace_id)
    earlier = Decision.objects.filter(run_id=run.pk, kind=MemoryProposal.name)
    if same := next((decision for decision in earlier if decision.payload == payload), None):
        return same
    if len(earlier) >= MAX_PER_RUN:
        raise Conflict(f"A run may propose {MAX_PER_RUN} memories, and this one has.")
    return decision_raise(
        MemoryProposal,
        f"Run {run.pk} proposes a {draft.scope} memory",
        run=run,
        payload=payload,
        audience=Audience.PERSON if draft.is_personal else Audience.MEMBERS,
    )
