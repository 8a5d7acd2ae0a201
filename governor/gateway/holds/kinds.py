"""The decisions that a held call waits on."""

from django import forms
from django.core.exceptions import ValidationError

from agentsettings.web.forms import ProseField
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.services.deploy_secret import require_deploy_secret
from capabilities.tools import Tier
from governor.gateway.models import HeldCall
from governor.inbox.kinds import Answer, Kind
from governor.inbox.models import Decision


class ToolApproval(Kind):
    """Approving executes nothing. A waiting request claims the approval and makes the call."""

    name, label = "tool_approval", "Tool approval"
    ends_with_run = True

    def controls(self, decision: Decision) -> dict[str, forms.Field]:
        if decision.payload["tier"] == Tier.DEPLOY:
            widget = forms.PasswordInput({"autocomplete": "new-password"})
            secret = forms.CharField(
                label="Deploy secret", required=False, strip=False, widget=widget
            )
            return {"confirmation": secret}
        label = "Approve this tool for the rest of the run"
        return {"for_rest_of_run": forms.BooleanField(label=label, required=False)}

    def check(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        if answer.approves and decision.payload["tier"] == Tier.DEPLOY:
            if answer.for_rest_of_run:
                raise ValidationError(
                    {"for_rest_of_run": "Each deploy call needs its own approval."}
                )
            require_deploy_secret(actor, answer.confirmation)

    def apply(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        if answer.approves and answer.for_rest_of_run:
            HeldCall.objects.filter(decision=decision).update(covers_rest_of_run=True)


class Question(Kind):
    name, label = "question", "Question"
    ends_with_run = True
    verbs = ("Answer", "Decline")

    def right_to_decide(self, actor: Actor, decision: Decision) -> Right:
        return Right.RUN if decision.person_id == actor.user.pk else self.right

    def controls(self, decision: Decision) -> dict[str, forms.Field]:
        return {"note": ProseField(label="Your answer", rows=1, required=False)}

    def check(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        if answer.approves and not answer.note.strip():
            raise ValidationError({"note": "Write an answer, or decline the question."})
