"""The list of workflows, their editor, starting one, and its progress."""

import hashlib
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Page
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.common.characters import storable
from agentsettings.common.text import SLUG_LENGTH, unix_newlines
from agentsettings.web.edits import merged
from agentsettings.web.forms import ProseField, errors_beside_fields, submitted
from agentsettings.web.rendering import (
    form_status,
    paginate,
    paginate_history,
    render_dialog,
    render_page,
)
from agentsettings.web.templatetags.ui import render_markdown
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.services.workspaces import DEFAULT_PROJECT
from governor.inbox.models import Decision
from governor.runs.models import Source
from governor.runs.selectors import lacks_a_runner
from governor.runs.views.starting import refusals_on
from governor.triggers.models import (
    MAX_STEP_NAME,
    MAX_STEP_PROMPT,
    MAX_STEPS,
    Workflow,
    WorkflowRun,
)
from governor.triggers.retrying import workflow_retry
from governor.triggers.workflows import definitions, running
from profiles.forms.pickers import profile_picker

BLANK_STEP = {"name": "", "prompt": "", "profile": None}
UNPINNED = "The project's, or the workspace default"


class StepList(forms.Widget):
    """One control for all the steps, so that two people's changes to their order never mix."""

    template_name = "workflows/step_list.html"
    use_fieldset = True
    actor: Actor

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        return {
            "rows": [self._row(step) for step in value or [BLANK_STEP]],
            "blank": self._row(BLANK_STEP),
            "most": MAX_STEPS,
            "longest_name": MAX_STEP_NAME,
        }

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[dict[str, Any]]:
        columns = (data.getlist(f"step_{key}")[: MAX_STEPS + 1] for key in BLANK_STEP)
        return [
            {"name": title, "prompt": unix_newlines(prompt), "profile": profile or None}
            for title, prompt, profile in zip_longest(*columns, fillvalue="")
        ]

    def _row(self, step: Mapping[str, Any]) -> dict[str, Any]:
        slug = step["profile"]
        # A pin that has gone stays listed, or saving again would quietly drop it.
        kept = {"": UNPINNED} | ({storable(slug): storable(slug)} if slug else {})
        picker = profile_picker(self.actor, slug, kept=kept, only_usable=False)
        return {**step, "picker": picker.render("step_profile", slug, {"aria-label": "Profile"})}


class StepsField(forms.Field):
    widget = StepList

    def to_python(self, value: Any) -> list[dict[str, Any]]:
        """As a browser would send them back."""
        return [step | {"prompt": unix_newlines(step["prompt"])} for step in value or []]


class WorkflowForm(forms.Form):
    name = forms.CharField(
        max_length=SLUG_LENGTH, help_text="Lower-case letters, digits, hyphens and underscores."
    )
    description = forms.CharField(max_length=200, required=False)
    steps = StepsField(
        required=False,
        help_text="Each step is also given the task, the previous step's answer and the changes "
        f"so far. At most {MAX_STEPS} steps, each with a prompt of up to {MAX_STEP_PROMPT:,} "
        "characters.",
    )

    def __init__(self, data: Any, actor: Actor, workflow: Workflow | None = None) -> None:
        super().__init__(data, initial=workflow.as_json() if workflow else None)
        self.fields["steps"].widget.actor = actor
        if workflow:
            del self.fields["name"]


class StartForm(forms.Form):
    task = ProseField(rows=6, help_text="What the work is about. Every step is given it.")
    project = forms.ChoiceField(
        initial=DEFAULT_PROJECT,
        help_text="The steps share a branch of its repository. With no repository, they share "
        "only their answers.",
    )

    def __init__(self, data: Any, actor: Actor) -> None:
        super().__init__(data)
        self.fields["project"].choices = [  # type: ignore[attr-defined]
            (name, name if repository else f"{name} (no repository)")
            for name, repository in actor.workspace.projects.values_list("name", "repository")
        ]


def workflow_choice(actor: Actor, help_text: str) -> forms.Field:
    """For the forms of other things that can start one."""
    names = actor.workspace.workflows.values_list("name", "name")
    return forms.TypedChoiceField(
        choices=[("", "None: a single run"), *names],
        required=False,
        empty_value=None,
        help_text=help_text,
    )


@page(get=Right.READ)
def workflow_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {"page": paginate(request, definitions.workflows_of(actor.workspace))}
    return render_page(request, "workflows/list.html", context)


@page(get=Right.MANAGE, post=Right.MANAGE)
def workflow_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = WorkflowForm(submitted(request), actor)
    if form.is_valid():
        with errors_beside_fields(form):
            return _saved(request, definitions.workflow_create(actor, **form.cleaned_data))
    return render_dialog(request, "workflows/form.html", {"form": form}, status=form_status(form))


@page(post=Right.MANAGE)
def example_add(request: HttpRequest, actor: Actor) -> HttpResponse:
    return _saved(request, definitions.workflow_create(actor, **definitions.EXAMPLE))


@page(get=Right.READ)
def workflow_detail(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    workflow = definitions.workflow_named(actor, name)
    context = {
        "workflow": workflow,
        "started_by": definitions.triggers_starting(workflow),
        "page": _page_of_runs(request, actor, name=workflow.name),
    }
    return render_page(request, "workflows/detail.html", context)


@page(get=Right.MANAGE, post=Right.MANAGE, edits=True)
def workflow_edit(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    workflow = definitions.workflow_named(actor, name)
    form = WorkflowForm(submitted(request), actor, workflow)
    if merged(request, form).is_valid():
        with errors_beside_fields(form):
            return _saved(request, definitions.workflow_update(actor, name, **form.cleaned_data))
    context = {"form": form, "workflow": workflow}
    return render_dialog(request, "workflows/form.html", context, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE)
def workflow_delete(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    workflow = definitions.workflow_named(actor, name)
    if request.method == "POST":
        definitions.workflow_delete(actor, name)
        messages.success(request, f"Workflow “{workflow}” deleted.")
        return redirect(actor.workspace.url("workflows"))
    context = {
        "subject": workflow,
        "blockers": definitions.triggers_starting(workflow),
        "consequence": "Its runs stay, and any that is under way carries on.",
    }
    return render_dialog(request, "components/confirm_delete.html", context)


@page(get=Right.RUN, post=Right.RUN)
def workflow_start(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    workflow, form = definitions.workflow_named(actor, name), StartForm(submitted(request), actor)
    if form.is_valid():
        with refusals_on(form):
            values = {"source": Source.BROWSER, **form.cleaned_data}
            return redirect(running.workflow_start(actor, name, **values).page)
    context = {"form": form, "workflow": workflow}
    return render_dialog(request, "workflows/start.html", context, status=form_status(form))


@page(get=Right.READ)
def run_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {"page": _page_of_runs(request, actor)}
    return render_page(request, "workflows/runs.html", context)


@page(get=Right.READ)
def progress(request: HttpRequest, actor: Actor, run_id: int) -> HttpResponse:
    """Until the workflow run ends, the page polls this address with the state that it shows."""
    going = running.get_workflow_run(actor, run_id)
    latest = going.runs[-1]
    waiting = list(Decision.objects.visible_to(actor).pending().filter(run_id=latest.pk))
    is_stuck = lacks_a_runner(latest)
    shown = [going.status, latest.pk, latest.status, latest.status_reason, going.cost]
    shown += [[each.pk for each in waiting], is_stuck, actor.workspace.paused_at]
    state = hashlib.sha256(repr(shown).encode()).hexdigest()[:16]
    if request.headers.get("Workflow-State") == state:
        return HttpResponse(status=204)
    context = {
        "going": going,
        "state": state,
        "latest": latest,
        "waiting": waiting,
        "lacks_a_runner": is_stuck,
        "steps": [(s, render_markdown(s.run.answer) if s.run else "") for s in going.steps.all()],
        "is_defined": actor.workspace.workflows.filter(name=going.name).exists(),
    }
    return render_page(request, "workflows/progress.html", context, partials=["workflow-poll"])


@page(post=Right.RUN)
def cancel(request: HttpRequest, actor: Actor, run_id: int) -> HttpResponse:
    going = running.workflow_cancel(actor, run_id)
    messages.success(request, f"Workflow run {run_id} cancelled.")
    return redirect(going.page)


@page(post=Right.RUN)
def retry(request: HttpRequest, actor: Actor, run_id: int) -> HttpResponse:
    return redirect(workflow_retry(actor, run_id).page)


def _page_of_runs(request: HttpRequest, actor: Actor, **where: str) -> Page:
    rows = running.workflow_runs_of(actor, with_answers=False).filter(**where)
    WorkflowRun.load_costs(shown := paginate_history(request, rows))
    return shown


def _saved(request: HttpRequest, workflow: Workflow) -> HttpResponse:
    messages.success(request, f"Workflow “{workflow}” saved.")
    return redirect(workflow.page)
