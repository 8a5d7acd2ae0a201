"""The inbox as one person sees it: each decision, with the form that answers it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django import forms
from django.db.models import Q
from django.http import QueryDict

from agentsettings.web.forms import ProseField
from agentsettings.workspaces.access import Actor
from governor.inbox.enclosures import whole_payload
from governor.inbox.kinds import KINDS, Answer, Kind
from governor.inbox.models import Decision, DecisionQuerySet, Status

VERDICTS = [("approve", "Approve"), ("reject", "Reject")]
HISTORY = "history"


def visible_decisions(actor: Actor, *, status: str = "", kind: str = "") -> DecisionQuerySet:
    """`status` is a `Status`, or `HISTORY` for all but the pending."""
    decisions = Decision.objects.visible_to(actor).select_related("profile", "person")
    if kind:
        decisions = decisions.filter(kind=kind)
    if status == HISTORY:
        return decisions.history()
    return decisions.currently(Status(status)) if status else decisions


def waiting_for(actor: Actor) -> DecisionQuerySet:
    """The pending decisions that the actor may take."""
    pending = visible_decisions(actor, status=Status.PENDING)
    if actor.is_admin:
        return pending.exclude(person=actor.user, payload__has_key="teams")
    likely = pending.filter(Q(person=actor.user) | Q(payload__has_key="teams"))
    likely = likely.select_related(None)  # A profile has many columns, and none is needed here.
    return pending.filter(pk__in=[each.pk for each in likely if Row(actor, each).can_decide])


class FilterForm(forms.Form):
    status = forms.ChoiceField(
        choices=[("pending", "Pending"), (HISTORY, "History")], required=False
    )
    kind = forms.ChoiceField(
        choices=lambda: [("", "All kinds"), *sorted((k.name, k.label) for k in KINDS.values())],
        required=False,
    )

    def __init__(self, data: QueryDict) -> None:
        super().__init__(data)
        whose = [("", "For anyone"), ("me", "For me to decide")]
        self.fields["for"] = forms.ChoiceField(choices=whose, required=False)


class VerdictForm(forms.Form):
    """The button that was pressed sends `verdict`."""

    verdict = forms.ChoiceField(choices=VERDICTS, widget=forms.HiddenInput)
    note = ProseField(label="Note", rows=1, required=False)

    def answer(self) -> Answer:
        values = dict(self.cleaned_data)
        return Answer(approves=values.pop("verdict") == "approve", **values)


class AnswerForm(VerdictForm):
    def __init__(self, decision: Decision, data: QueryDict | None = None) -> None:
        super().__init__(data, auto_id=f"decision-{decision.pk}-%s")
        self.fields.update(KINDS[decision.kind].controls(decision))


@dataclass
class Row:
    """What `inbox/row.html` shows of one decision to one person."""

    actor: Actor
    decision: Decision
    is_alone: bool = False
    """On its own page. In a list, what is long is shown only in part."""

    @property
    def kind(self) -> Kind:
        return KINDS[self.decision.kind]

    @property
    def is_pending(self) -> bool:
        return self.decision.current_status is Status.PENDING

    @cached_property
    def shows_details(self) -> bool:
        return self.kind.shows_details_to(self.actor, self.decision)

    @property
    def links_to_run(self) -> bool:
        return self.actor.is_admin or self.decision.person_id == self.actor.user.pk

    @cached_property
    def can_decide(self) -> bool:
        if not self.is_pending or self.kind.bar(self.actor, self.decision):
            return False
        return self.actor.can(self.kind.right_to_decide(self.actor, self.decision))

    @cached_property
    def obstacle(self) -> str:
        return self.kind.obstacle(self.decision) if self.is_pending else ""

    @property
    def sequel(self) -> str:
        return self.kind.sequel(self.decision)

    @property
    def payload(self) -> dict[str, Any]:
        return whole_payload(self.decision) if self.is_alone else self.decision.payload

    @property
    def details(self) -> dict[str, Any]:
        return (self.kind.details if self.is_alone else self.kind.preview)(self.decision)

    @property
    def details_template(self) -> str:
        return f"inbox/kinds/{self.kind.name}.html"

    @cached_property
    def form(self) -> AnswerForm:
        return AnswerForm(self.decision)
