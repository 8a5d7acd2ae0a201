"""The Rules tab, and a rule's own page."""

from collections.abc import Mapping
from heapq import nlargest
from itertools import chain
from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import Case, Q, QuerySet, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.common.errors import NotFound, explain
from agentsettings.web.edits import merged
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, paginate, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.audit_search import LARGEST_ID
from agentsettings.workspaces.models import AuditEvent
from agentsettings.workspaces.models.audit import NOTABLE
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.services.workspaces import project_named
from capabilities.agents import CLIENTS, Agent
from profiles.forms.rules import RuleForm, TrialForm, draft_from
from profiles.models import StoredRule
from profiles.policy.rules import Mode
from profiles.rules import explaining, replay, services, watching
from profiles.selectors import get_profile
from profiles.services.active import active_of

PER_PAGE = 50
CHANGES_SHOWN = 20
STRICTEST_FIRST = Case(When(effect="deny", then=0), When(effect="ask", then=1), default=2)


@page(get=Right.READ, post=Right.READ)
def tab(request: HttpRequest, actor: Actor) -> HttpResponse:
    """A POST tries a call, and changes nothing. A command may hold a secret, so not a GET."""
    trial = TrialForm(actor, submitted(request), profile=_profile_to_try(request, actor))
    context: dict[str, Any] = {"trial": trial}
    if trial.is_valid():
        with errors_beside_fields(trial, otherwise="call"):
            context["tried"] = _try(actor, trial)
    context |= {
        "page": paginate(request, _listed(request, actor), PER_PAGE),
        "is_watching": actor.is_admin and actor.workspace.rules.filter(mode=Mode.WATCH).exists(),
        "agents": list(Agent),
        "clients": CLIENTS.values(),
    }
    status = form_status(trial)
    return render_page(request, "rules/tab.html", context, partials=["trial"], status=status)


@page(get=Right.MANAGE, post=Right.MANAGE)
def new(request: HttpRequest, actor: Actor) -> HttpResponse:
    call = _call_in(actor, request.GET["call"]) if "call" in request.GET else None
    form = RuleForm(actor, submitted(request), draft_from(call) if call else {})
    if form.is_valid():
        with errors_beside_fields(form):
            return _saved(request, actor, services.rule_create(actor, form.values()))
    context = {"form": form, "call": call}
    return render_page(request, "rules/rule.html", context, status=form_status(form))


@page(get=Right.READ, post=Right.MANAGE, edits=True)
def edit(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    history = _history(actor, name) if actor.is_admin else []
    if request.method != "POST" and history and not actor.workspace.rules.filter(name=name):
        return render_page(request, "rules/gone.html", {"name": name, "history": history})
    rule = services.rule_named(actor, name)
    form = merged(request, RuleForm(actor, submitted(request), rule.as_json()))
    if form.is_valid():
        with errors_beside_fields(form):
            return _saved(request, actor, services.rule_update(actor, name, form.values()))
    context = {"form": form, "rule": rule, "history": history}
    return render_page(request, "rules/rule.html", context, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE)
def delete(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    rule = services.rule_named(actor, name)
    if request.method == "POST":
        services.rule_delete(actor, name)
        messages.success(request, f"Rule “{rule}” deleted.")
        return redirect(actor.workspace.url("rules"))
    consequence = "It stops applying at once, also to runs under way. To keep it, set it to Off."
    context = {"subject": rule, "consequence": consequence}
    return render_dialog(request, "components/confirm_delete.html", context)


@page(post=Right.MANAGE)
def preview(request: HttpRequest, actor: Actor) -> HttpResponse:
    """What has been typed so far, as a sentence and replayed. It changes nothing."""
    typed = request.POST.copy()
    typed.update({"name": "draft", "reason": ""})
    form = RuleForm(actor, typed, {})
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        try:
            context["replay"] = replay.replay(actor, form.values())
            context["draft"] = services.rule_drafted(actor, form.values())
        except ValidationError as error:
            form.add_error(None, explain(error))
    return render_page(request, "rules/preview.html", context)


@page(get=Right.MANAGE)
def watched(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Pages load this by itself, since it reads through the audit log."""
    rules = actor.workspace.rules.filter(mode=Mode.WATCH)
    if name := request.GET.get("rule"):
        rules = rules.filter(name=name)
    return render_page(request, "rules/watched.html", {"rows": watching.sightings(actor, rules)})


def _listed(request: HttpRequest, actor: Actor) -> QuerySet[StoredRule]:
    rules = services.rules_of(actor.workspace)
    if slug := request.GET.get("profile"):
        rules = services.rules_over(get_profile(actor, slug=slug))
    for word in request.GET.get("q", "")[:200].split()[:10]:
        columns = ("name", "effect", "mode", "tools", "when", "unless", "reason")
        rules = rules.filter(Q(*((f"{c}__icontains", word) for c in columns), _connector=Q.OR))
    return rules.order_by(STRICTEST_FIRST, "name")


def _profile_to_try(request: HttpRequest, actor: Actor) -> str:
    """The one that their own runs most likely get."""
    if named := request.GET.get("profile"):
        return named
    if (active := active_of(actor)) and active.shared:
        return active.shared.slug
    # With no profile a run has no shell, so every command tried would be refused for that.
    likely = actor.workspace.profiles.filter(Q(is_workspace_default=True) | Q(slug="coder"))
    slugs = likely.order_by("-is_workspace_default").values_list("slug", flat=True)
    return slugs.first() or ""


def _try(actor: Actor, form: TrialForm) -> explaining.Explanation:
    given: Mapping[str, str] = form.cleaned_data
    profile = get_profile(actor, slug=given["profile"]) if given["profile"] else None
    project = project_named(actor, given["project"]) if given["project"] else None
    return explaining.explain(actor, profile, project, given["tool"], form.arguments())


def _saved(request: HttpRequest, actor: Actor, rule: StoredRule) -> HttpResponse:
    messages.success(request, f"Rule “{rule}” saved.")
    return redirect(actor.workspace.url("rule", rule.name))


def _call_in(actor: Actor, given: str) -> AuditEvent:
    number = min(int(given[:19]), LARGEST_ID) if given.isdecimal() else 0
    if call := actor.workspace.audit_events.filter(pk=number, action__startswith="tool.").first():
        return call
    raise NotFound("The audit log has no such call.")


def _history(actor: Actor, name: str) -> list[AuditEvent]:
    """The latest changes to a rule of this name, and those that gave or took away the name."""
    about = actor.workspace.audit_events.filter(Q(target=name) | Q(detail__before__name=name))
    # One action at a time, or the database would read the whole log to keep it in order.
    lists = (
        about.filter(NOTABLE, action=each)[:CHANGES_SHOWN] for each in services.RuleAction.values
    )
    return nlargest(CHANGES_SHOWN, chain.from_iterable(lists), key=lambda event: event.pk)
