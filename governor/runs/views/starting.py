"""New run and follow-ups, and what pages that queue a run share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.common.errors import Refusal
from agentsettings.web.forms import ProseField, errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, render_dialog
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.services.workspaces import DEFAULT_PROJECT
from governor.runs.lifecycle.launching import announcement, run_launch
from governor.runs.lifecycle.resuming import follow_up_queue
from governor.runs.models import Run, Source, Status
from governor.runs.planning.plans import Task
from governor.runs.selectors import get_run
from profiles.forms.pickers import own_choices, profile_picker
from profiles.selectors import default_profile
from profiles.services.active import active_of


class DispatchForm(forms.Form):
    # Not a ChoiceField: the launch says why a profile that has since been disabled is refused.
    profile = forms.CharField(required=False, empty_value=None)

    def __init__(self, data: Any, actor: Actor, **options: Any) -> None:
        super().__init__(data, **options)
        default = default_profile(actor.workspace)
        kept = {"": f"The project's, or the workspace default ({default or 'no profile'})"}
        kept |= own_choices(actor)
        picker = profile_picker(actor, self["profile"].value(), kept=kept, only_usable=True)
        self.fields["profile"].widget = picker


class NewRunForm(DispatchForm):
    prompt = ProseField(rows=6, help_text="What the agent should do.")
    project = forms.ChoiceField(initial=DEFAULT_PROJECT)

    field_order = ["prompt", "project", "profile"]

    def __init__(self, data: Any, actor: Actor) -> None:
        active = active_of(actor)
        super().__init__(data, actor, initial={"profile": active and active.handle})
        projects = actor.workspace.projects.values_list("name", "name")
        self.fields["project"].choices = list(projects)  # type: ignore[attr-defined]

    def clean_prompt(self) -> str:
        prompt: str = self.cleaned_data["prompt"]
        if not prompt.strip():
            raise forms.ValidationError("Say what the agent should do.")
        return prompt


class FollowUpForm(forms.Form):
    prompt = ProseField(
        label="What next?",
        help_text="Queued as a new run in this thread, which is given this run's task and answer.",
        rows=3,
    )


@contextmanager
def refusals_on(form: forms.BaseForm, field: str | None = None) -> Iterator[None]:
    """A refused launch is shown on the form, so that what was typed is not lost."""
    try:
        with errors_beside_fields(form, otherwise=field):
            yield
    except Refusal as refusal:
        form.add_error(field, str(refusal))


def announce(request: HttpRequest, run: Run) -> None:
    level = messages.ERROR if run.status == Status.BLOCKED else messages.SUCCESS
    messages.add_message(request, level, announcement(run))


@page(get=Right.RUN, post=Right.RUN)
def run_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = NewRunForm(submitted(request), actor)
    if form.is_valid():
        with refusals_on(form):
            run = run_launch(
                actor,
                project=form.cleaned_data["project"],
                profile=form.cleaned_data["profile"],
                task=Task(form.cleaned_data["prompt"]),
                source=Source.BROWSER,
                queue=True,
            ).run
            announce(request, run)
            return redirect(actor.workspace.url("run", run.pk))
    return render_dialog(request, "runs/new.html", {"form": form}, status=form_status(form))


@page(post=Right.RUN)
def follow_up(request: HttpRequest, actor: Actor, run_id: int) -> HttpResponse:
    run, form = get_run(actor, run_id), FollowUpForm(request.POST, auto_id="retry_%s")
    if form.is_valid():
        with refusals_on(form, "prompt"):
            queued = follow_up_queue(actor, run_id, form.cleaned_data["prompt"])
            announce(request, queued)
            return redirect(actor.workspace.url("run", queued.pk))
    return render_dialog(request, "runs/follow_up.html", {"form": form, "run": run}, status=422)
