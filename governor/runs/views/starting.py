"""New run, the web terminal and follow-ups, and what pages that queue a run share."""

from collections.abc import Iterator
from contextlib import contextmanager

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.errors import Refusal
from agentsettings.web.forms import ProseField, errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from governor.runs.launching import run_launch
from governor.runs.models import Run, Source, Status
from governor.runs.plans import Task
from governor.runs.selectors import get_run, visible_runs
from governor.runs.terminal.follow_ups import follow_up_queue
from governor.runs.terminal.lines import announcement, line_execute
from governor.runs.views.forms import NewRunForm

EXAMPLE = 'run default claude -p "Fix the failing test"'


class LineForm(forms.Form):
    line = ProseField(
        label="Command",
        help_text="Add --profile SLUG to pin a profile, or --dry-run to see the plan. "
        "Type help for every option.",
        widget=forms.Textarea(
            {
                "rows": 3,
                "class": "code",
                "placeholder": EXAMPLE,
                "autofocus": True,
                "autocapitalize": "off",
                "spellcheck": "false",
            }
        ),
    )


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


@page(get=Right.RUN, post=Right.RUN)
def terminal(request: HttpRequest, actor: Actor) -> HttpResponse:
    form, output = LineForm(submitted(request)), ""
    if form.is_valid():
        with refusals_on(form, "line"):
            reply = line_execute(actor, form.cleaned_data["line"], Source.TERMINAL)
            if reply.run:
                announce(request, reply.run)
                return redirect(actor.workspace.url("terminal"))
            output = reply.text
    mine = visible_runs(actor).filter(person=actor.user, source=Source.TERMINAL)
    context = {"form": form, "output": output, "runs": mine.defer("plan", "answer", "diff")[:10]}
    return render_page(request, "runs/terminal.html", context, status=form_status(form))


@page(post=Right.RUN)
def follow_up(request: HttpRequest, actor: Actor, run_id: int) -> HttpResponse:
    run, form = get_run(actor, run_id), FollowUpForm(request.POST, auto_id="retry_%s")
    if form.is_valid():
        with refusals_on(form, "prompt"):
            queued = follow_up_queue(actor, run_id, form.cleaned_data["prompt"])
            announce(request, queued)
            return redirect(actor.workspace.url("run", queued.pk))
    return render_dialog(request, "runs/follow_up.html", {"form": form, "run": run}, status=422)
