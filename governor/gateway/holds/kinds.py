"""The decisions that a held call waits on."""

from datetime import timedelta
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils import timezone

from agentsettings.web.forms import ProseField
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import User
from agentsettings.workspaces.services.workspaces import require_deploy_secret
from capabilities.models import Script
from capabilities.tools import Tier
from governor.gateway import auditing
from governor.gateway.holds import closing
from governor.gateway.models import HeldCall
from governor.inbox.enclosures import whole_payload
from governor.inbox.kinds import Answer, Kind
from governor.inbox.models import Decision, Status

STANDING_APPROVAL = timedelta(hours=1)
# In place of a tier, for a call that the CLI makes itself.
NATIVE = "native"
# Of such a call's arguments, these are shown as they were typed.
TEXTS = ("command", "change")


def is_left_to_person(decision: Decision) -> bool:
    return bool(decision.payload.get("approver") == "person")


class ToolApproval(Kind):
    """Approving executes nothing. A waiting request claims the approval and makes the call."""

    name, label = "tool_approval", "Tool approval"
    ends_with_run = True
    changes_access = False

    def is_for_its_person(self, decision: Decision) -> bool:
        return is_left_to_person(decision)

    def teammates(self, decision: Decision) -> QuerySet[User]:
        ids = decision.payload.get("team_ids") if decision.payload.get("approver") == "team" else ()
        if not ids:
            return User.objects.none()
        people = User.objects.filter(is_active=True).exclude(pk=decision.person_id or 0)
        for team_id in ids:
            people = people.filter(teams=team_id)
        return people

    def bar(self, actor: Actor, decision: Decision) -> str:
        if "teams" in decision.payload and decision.person_id == actor.user.pk:
            return "A rule asks a team about this call, and nobody decides that for their own run."
        return super().bar(actor, decision)

    def details(self, decision: Decision) -> dict[str, Any]:
        return _laid_out(whole_payload(decision))

    def preview(self, decision: Decision) -> dict[str, Any]:
        return _laid_out(decision.payload)

    def controls(self, decision: Decision) -> dict[str, forms.Field]:
        if decision.payload["tier"] == Tier.DEPLOY:
            widget = forms.PasswordInput({"autocomplete": "new-password"})
            secret = forms.CharField(
                label="Deploy secret", required=False, strip=False, widget=widget
            )
            return {"confirmation": secret}
        if decision.payload.get("destructive") or "approver" in decision.payload:
            return {}
        label = "Approve this tool for the rest of the run, for an hour at most"
        return {"for_rest_of_run": forms.BooleanField(label=label, required=False)}

    def obstacle(self, decision: Decision) -> str:
        if (name := decision.payload.get("script")) is None:
            return ""
        script = Script.objects.filter(workspace_id=decision.workspace_id, name=name).first()
        if script and script.digest == decision.payload["version"]:
            return ""
        return (
            f"The script “{name}” has {'changed' if script else 'been deleted'} since this was "
            "asked, so nothing would run. The request can only be rejected."
        )

    def sequel(self, decision: Decision) -> str:
        if why := decision.payload.get("not_made"):
            return f"The call was not made: {why}."
        if "arguments" not in decision.payload or decision.is_awaited:
            return ""
        if decision.current_status is Status.PENDING:
            return "No agent is waiting. Once approved, the call is made if the agent repeats it."
        if decision.status == Status.APPROVED:
            minutes = (closing.lapses_at(decision) - timezone.now()) / timedelta(minutes=1)
            return (
                "Nothing has run yet, because no agent is waiting. "
                f"The call is made if the agent repeats it within {max(round(minutes), 1)} min."
            )
        return ""

    def check(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        if not answer.approves:
            return
        if answer.for_rest_of_run and "for_rest_of_run" not in self.controls(decision):
            alone = "Each destructive or deploy call needs its own approval."
            if "approver" in decision.payload:
                alone = "Each call that a rule asks about needs its own approval."
            raise ValidationError({"for_rest_of_run": alone})
        if decision.payload["tier"] == Tier.DEPLOY:
            require_deploy_secret(actor, answer.confirmation)

    def apply(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        if answer.approves and actor.token_id:  # So it is no evidence for an allow rule.
            decision.payload["by_token"] = True
            decision.save(update_fields=["payload"])
        if answer.approves and answer.for_rest_of_run:
            HeldCall.objects.filter(decision=decision).update(covers_rest_of_run=True)
        _log_or_close(decision, answer)


class Question(Kind):
    name, label = "question", "Question"
    ends_with_run = True
    changes_access = False
    verbs = ("Answer", "Decline")

    def is_for_its_person(self, decision: Decision) -> bool:
        return True

    def controls(self, decision: Decision) -> dict[str, forms.Field]:
        return {"note": ProseField(label="Your answer", rows=1, required=False)}

    def check(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        if answer.approves and not answer.note.strip():
            raise ValidationError({"note": "Write an answer, or decline the question."})

    def sequel(self, decision: Decision) -> str:
        if why := decision.payload.get("not_made"):
            return f"The agent did not get the answer: {why}."
        is_unheard = decision.current_status is Status.PENDING and not decision.is_awaited
        return "No agent is waiting. It gets the answer if it asks again." if is_unheard else ""

    def apply(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        _log_or_close(decision, answer)


def _laid_out(payload: dict[str, Any]) -> dict[str, Any]:
    """The call, with a command or an edit taken out of its arguments."""
    rest = dict(payload.get("arguments") or {})
    names = TEXTS if payload["tier"] == NATIVE else ()
    texts = {name: rest.pop(name) for name in names if isinstance(rest.get(name), str)}
    return {"call": payload, "other_arguments": rest, **texts}


def _log_or_close(decision: Decision, answer: Answer) -> None:
    if answer.approves:
        auditing.record_approved(decision)
    elif hold := HeldCall.objects.filter(decision=decision).first():
        hold.decision = decision
        closing.close(hold)
