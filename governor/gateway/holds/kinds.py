"""The decisions that a held call waits on."""

from datetime import timedelta

from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone

from agentsettings.web.forms import ProseField
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.services.workspaces import require_deploy_secret
from capabilities.models import Script
from capabilities.tools import Tier
from governor.gateway import auditing
from governor.gateway.holds import closing
from governor.gateway.models import HeldCall
from governor.inbox.kinds import Answer, Kind
from governor.inbox.models import Decision, Status

STANDING_APPROVAL = timedelta(hours=1)


class ToolApproval(Kind):
    """Approving executes nothing. A waiting request claims the approval and makes the call."""

    name, label = "tool_approval", "Tool approval"
    ends_with_run = True
    changes_access = False

    def controls(self, decision: Decision) -> dict[str, forms.Field]:
        if decision.payload["tier"] == Tier.DEPLOY:
            widget = forms.PasswordInput({"autocomplete": "new-password"})
            secret = forms.CharField(
                label="Deploy secret", required=False, strip=False, widget=widget
            )
            return {"confirmation": secret}
        if decision.payload.get("destructive"):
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
            raise ValidationError(
                {"for_rest_of_run": "Each destructive or deploy call needs its own approval."}
            )
        if decision.payload["tier"] == Tier.DEPLOY:
            require_deploy_secret(actor, answer.confirmation)

    def apply(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        if answer.approves and answer.for_rest_of_run:
            HeldCall.objects.filter(decision=decision).update(covers_rest_of_run=True)
        _log_or_close(decision, answer)


class Question(Kind):
    name, label = "question", "Question"
    ends_with_run = True
    changes_access = False
    verbs = ("Answer", "Decline")

    def right_to_decide(self, actor: Actor, decision: Decision) -> Right:
        return Right.RUN if decision.person_id == actor.user.pk else self.right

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


def _log_or_close(decision: Decision, answer: Answer) -> None:
    if answer.approves:
        auditing.record_approved(decision)
    elif hold := HeldCall.objects.filter(decision=decision).first():
        hold.decision = decision
        closing.close(hold)
