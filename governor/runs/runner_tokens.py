from collections.abc import Iterator
from functools import partial

from django.db.models import QuerySet
from django.utils import timezone

from agentsettings.common import vault
from agentsettings.common.errors import NotFound
from agentsettings.common.validation import validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.above import Change, Holding
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.placement import group_names
from governor.runs.models import RunnerToken
from governor.runs.queue import take_back
from governor.runs.selectors import held_claims


class RunnerTokenAction(audit.Action):
    ISSUED = "runner_token.issued", "issued runner token"
    REVOKED = "runner_token.revoked", "revoked runner token"


def runner_tokens(actor: Actor) -> QuerySet[RunnerToken]:
    return actor.workspace.runner_tokens.filter(revoked_at=None).select_related("issued_by")


def runner_token_issue(actor: Actor, *, name: str, groups: list[str]) -> str:
    """Returns the secret, which cannot be recovered later."""
    secret = vault.new_secret("runner")
    with writing(actor, Right.MANAGE):
        token = RunnerToken(
            workspace=actor.workspace,
            name=name,
            groups=group_names(groups),
            digest=vault.digest(secret),
            issued_by=actor.user,
        )
        validate(token)
        token.save()
        audit.record(actor, RunnerTokenAction.ISSUED, token, {"groups": token.groups})
    return secret


def runner_token_revoke(actor: Actor, token_id: int) -> None:
    """Its runners' runs lose their tools at once, and are retried or failed."""
    with writing(actor, Right.MANAGE):
        if (token := runner_tokens(actor).filter(pk=token_id).first()) is None:
            raise NotFound("There is no such runner token.")
        token.revoked_at = timezone.now()
        token.save(update_fields=["revoked_at"])
        audit.record(actor, RunnerTokenAction.REVOKED, token)
        for claim in held_claims().filter(runner__token=token):
            take_back(claim, f"The token of {claim.runner} was revoked.")


def runner_tokens_held(change: Change) -> Iterator[Holding]:
    for token in runner_tokens(change.actor).filter(issued_by=change.person):
        fate = f"The runner token “{token}” is revoked, and its runners stop."
        yield Holding(fate, partial(runner_token_revoke, change.actor, token.pk), Right.MANAGE)
