import hashlib
from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django_htmx.http import reswap, trigger_client_event

from agentsettings.common.errors import Refusal, explain
from agentsettings.web.forms import errors_beside_fields
from agentsettings.web.rendering import is_htmx, paginate_history, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.pages import page
from governor.inbox.enclosures import unsealed
from governor.inbox.kinds import KINDS
from governor.inbox.models import Decision, Status
from governor.inbox.selectors import (
    AnswerForm,
    FilterForm,
    Row,
    VerdictForm,
    visible_decisions,
    waiting_for,
)
from governor.inbox.services import decision_take, get_decision, proposal_take


@page(get=Right.READ)
def inbox(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters = FilterForm(request.GET)
    filters.is_valid()  # A filter that makes no sense is left out, and shows its error.
    status = filters.cleaned_data.get("status") or Status.PENDING
    decisions = visible_decisions(actor, status=status, kind=filters.cleaned_data.get("kind", ""))
    context: dict[str, Any] = {"filters": filters, "is_live": status == Status.PENDING}
    if context["is_live"]:
        if filters.cleaned_data.get("for"):
            decisions &= waiting_for(actor)
        pending_ids = " ".join(map(str, decisions.values_list("pk", flat=True)))
        version = hashlib.sha256(pending_ids.encode()).hexdigest()
        if request.headers.get("Inbox-Version") == version:
            return HttpResponse(status=204)
        context |= {"pending_ids": pending_ids, "version": version}
    shown = paginate_history(request, decisions)
    context |= {"page": shown, "rows": [Row(actor, decision) for decision in shown]}
    return render_page(request, "inbox/list.html", context, partials=["inbox-poll"])


@page(get=Right.READ)
def count(request: HttpRequest, actor: Actor) -> HttpResponse:
    waiting = visible_decisions(actor, status=Status.PENDING).count()
    if request.GET.get("shown") == str(waiting):
        return HttpResponse(status=204)
    return render(request, "inbox/count.html", {"waiting": waiting})


@page(get=Right.READ, post=Right.RUN)
def decision(request: HttpRequest, actor: Actor, decision_id: int) -> HttpResponse:
    row = Row(actor, get_decision(actor, decision_id), is_alone=not is_htmx(request))
    if request.method != "POST":
        return render(request, "inbox/decision.html", {"row": row})
    row.kind.require_decider(actor, row.decision)
    row.form = form = AnswerForm(row.decision, request.POST)
    if form.is_valid():
        with errors_beside_fields(form):
            taken = decision_take(actor, decision_id, form.answer())
            said = f"{taken.get_status_display()}: {taken}"
            if sequel := row.kind.sequel(taken):
                messages.warning(request, f"{said}. {sequel}")
            else:
                messages.success(request, said)
            return _leave_the_list(request, actor, [taken])
    template = "inbox/row.html" if is_htmx(request) else "inbox/decision.html"
    return render(request, template, {"row": row}, status=422)


@page(get=Right.RUN)
def unmasked(request: HttpRequest, actor: Actor, decision_id: int) -> HttpResponse:
    """A mask can be a wrong guess, and nobody should have to approve what they cannot read."""
    asked = get_decision(actor, decision_id)
    KINDS[asked.kind].require_decider(actor, asked)
    return render_dialog(request, "inbox/unmasked.html", {"arguments": unsealed(asked)})


@page(post=Right.MANAGE)
def decide_selected(request: HttpRequest, actor: Actor) -> HttpResponse:
    form, taken = VerdictForm(request.POST), []
    if not form.is_valid():
        raise ValidationError(form.errors.as_data())
    ids = [int(text) for text in request.POST.getlist("selected") if _is_id(text)]
    if not ids:
        raise ValidationError("Select at least one proposal.")
    # One change, so that widening access is asked about once, before any is approved.
    with writing(actor, Right.MANAGE, changes_access=False):
        for selected in visible_decisions(actor).filter(pk__in=ids).order_by("pk"):
            try:
                taken.append(proposal_take(actor, selected, form.answer()))
            except (Refusal, ValidationError) as error:
                messages.error(request, f"{selected}: {explain(error)}")
    if taken:
        outcome = taken[0].get_status_display()
        messages.success(request, f"{outcome} {len(taken)} proposal{pluralize(len(taken))}.")
    return _leave_the_list(request, actor, taken)


def _is_id(text: str) -> bool:
    return text.isdecimal() and len(text) < 19


def _leave_the_list(request: HttpRequest, actor: Actor, taken: list[Decision]) -> HttpResponse:
    """Removes only the decided rows from the page, so that text typed in the others stays."""
    if not is_htmx(request):
        return redirect(actor.workspace.url("inbox"))
    response = reswap(render(request, "inbox/taken.html"), "none")
    ids = [each.pk for each in taken]
    return trigger_client_event(response, "decided", {"ids": ids}, after="swap")
