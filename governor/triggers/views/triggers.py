"""The pages of schedules and automations. A route that both have says which `kind` it serves."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Prefetch, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache

from agentsettings.common.text import SLUG_LENGTH, one_line
from agentsettings.web.edits import merged
from agentsettings.web.forms import ProseField, errors_beside_fields, submitted
from agentsettings.web.rendering import (
    absolute_url,
    form_status,
    paginate,
    paginate_history,
    render_dialog,
    render_page,
)
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from capabilities.agents import agent_choices
from governor.runs.selectors import project_elsewhere
from governor.triggers import schedules, services
from governor.triggers.automations import automation_create, automation_replace_secret
from governor.triggers.cron import validate_cron, zones
from governor.triggers.models import Automation, Schedule, Trigger
from governor.triggers.views.workflows import workflow_choice
from governor.triggers.workflows.running import steps_to_show
from profiles.forms.pickers import profile_picker
from profiles.selectors import get_profile

PULL_REQUESTS = "pull-requests"


class CronField(forms.CharField):
    default_validators = [validate_cron]

    def __init__(self, **kwargs: Any) -> None:
        kwargs.setdefault(
            "help_text", "Such as 0 9 * * MON-FRI: minute, hour, day of month, month, day of week."
        )
        super().__init__(widget=forms.TextInput({"class": "code", "spellcheck": "false"}), **kwargs)

    def to_python(self, value: Any) -> str:
        return one_line(super().to_python(value) or "")


class ZoneField(forms.ChoiceField):
    def __init__(self, **kwargs: Any) -> None:
        kwargs = {"label": "Time zone", "initial": "UTC"} | kwargs
        super().__init__(choices=lambda: [(zone, zone) for zone in zones()], **kwargs)


class TriggerForm(forms.Form):
    name = forms.CharField(
        max_length=SLUG_LENGTH, help_text="Lower-case letters, digits, hyphens and underscores."
    )
    prompt = ProseField(help_text="Only you and admins can read it.")
    project = forms.ChoiceField()
    profile = forms.CharField(required=False, empty_value=None, strip=False)
    agent = forms.TypedChoiceField(
        choices=[("", "The profile's choice"), *agent_choices()], required=False, empty_value=None
    )

    def __init__(self, data: Any, actor: Actor, trigger: Trigger | None = None) -> None:
        super().__init__(data)
        pinned = trigger.profile if trigger else None
        projects = actor.workspace.projects.values_list("name", "name")
        self.fields["project"].choices = list(projects)  # type: ignore[attr-defined]
        self.fields["workflow"] = workflow_choice(
            actor, "The prompt is then its task, and its steps choose their profiles and agents."
        )
        if trigger:
            del self.fields["name"]
            self.initial = {name: getattr(trigger, name) for name in self.fields}
            self.initial |= {"project": trigger.project.name, "profile": pinned and pinned.slug}
            self.initial["workflow"] = trigger.workflow and trigger.workflow.name
        kept = {"": "The project's, or the workspace default"}
        if pinned:  # Even if it has become unusable, or saving would quietly drop it.
            kept[pinned.slug] = f"{pinned}{'' if pinned.enabled else ' (disabled)'}"
        picker = profile_picker(actor, self["profile"].value(), kept=kept, only_usable=True)
        self.fields["profile"].widget = picker

    def clean_profile(self) -> str | None:
        slug: str | None = self.cleaned_data["profile"]
        if slug and slug not in self.fields["profile"].widget.kept:
            raise forms.ValidationError("That profile is gone, or you can no longer run it.")
        return slug


class AutomationForm(TriggerForm):
    def __init__(self, data: Any, actor: Actor, trigger: Trigger | None = None) -> None:
        super().__init__(data, actor, trigger)
        if trigger and trigger.counts_only:
            self.fields["prompt"].required = False
            self.fields["prompt"].help_text += " While it is empty, only pull requests are counted."


class ScheduleForm(TriggerForm):
    cron = CronField(label="Cron line")
    timezone = ZoneField()

    field_order = ["name", "prompt", "cron", "timezone"]


class EvaluationScheduleForm(forms.Form):
    cron = CronField(required=False, help_text="Such as 0 6 * * MON. Empty means on demand only.")
    timezone = ZoneField()


@page(get=Right.READ)
def trigger_list(request: HttpRequest, actor: Actor, kind: type[Trigger]) -> HttpResponse:
    triggers = services.triggers_of(actor, kind)
    context = {
        "page": paginate(request, triggers),
        "counts_pull_requests": triggers.filter(Q(prompt="") | Q(name=PULL_REQUESTS)).exists,
    }
    return render_page(request, f"{kind.source}s/list.html", context)


@page(get=Right.RUN, post=Right.RUN, edits=True)
def trigger_edit(
    request: HttpRequest,
    actor: Actor,
    kind: type[Trigger],
    form_class: type[TriggerForm],
    name: str,
) -> HttpResponse:
    trigger = services.own_trigger(actor, kind, name)
    form = form_class(submitted(request), actor, trigger)
    # Saving makes the actor the author, so they must have seen every change that will run as them.
    if merged(request, form, vouches=trigger.author != actor.user).is_valid():
        with errors_beside_fields(form):
            services.trigger_update(actor, kind, name, **form.cleaned_data)
            messages.success(request, f"{kind.source.label} “{trigger}” saved.")
            return redirect(trigger.page)
    return _render_form(request, kind, form, trigger=trigger)


@page(post=Right.RUN)
def trigger_pause(
    request: HttpRequest, actor: Actor, kind: type[Trigger], name: str
) -> HttpResponse:
    paused = "resume" not in request.POST
    trigger = services.trigger_update(actor, kind, name, paused=paused)
    state = "paused" if paused else "resumed"
    messages.success(request, f"{kind.source.label} “{trigger}” {state}.")
    return redirect(trigger.page)


@page(get=Right.RUN, post=Right.RUN)
def trigger_delete(
    request: HttpRequest, actor: Actor, kind: type[Trigger], name: str
) -> HttpResponse:
    trigger = services.own_trigger(actor, kind, name)
    if request.method == "POST":
        services.trigger_delete(actor, kind, name)
        messages.success(request, f"{kind.source.label} “{trigger}” deleted.")
        return redirect(actor.workspace.url(f"{kind.source}s"))
    context = {"subject": trigger, "consequence": "The runs that it started stay."}
    return render_dialog(request, "components/confirm_delete.html", context)


@page(get=Right.RUN, post=Right.RUN)
def schedule_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = ScheduleForm(submitted(request), actor)
    if form.is_valid():
        with errors_beside_fields(form):
            schedule = services.trigger_create(actor, Schedule, **form.cleaned_data)
            messages.success(request, f"Schedule “{schedule}” created.")
            return redirect(schedule.page)
    return _render_form(request, Schedule, form)


@page(get=Right.READ)
def schedule_detail(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    schedule = services.trigger_named(actor, Schedule, name)
    context = {
        "trigger": schedule,
        "is_open": schedule.is_open_to(actor),
        "page": paginate_history(request, _with_runs(schedule.firings.all())),
    }
    return render_page(request, "schedules/detail.html", context)


@page(post=Right.RUN)
def schedule_run(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    run = schedules.schedule_run_now(actor, name)
    return redirect(actor.workspace.url("workflow_run" if run.workflow_run_id else "run", run.pk))


@page(get=Right.MANAGE, post=Right.MANAGE, edits=True)
def evaluation_schedule(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    profile = get_profile(actor, pk=profile_id)
    saved = schedules.evaluation_schedule_of(profile)
    initial = {"cron": saved.cron, "timezone": saved.timezone} if saved else None
    form = EvaluationScheduleForm(submitted(request), initial=initial)
    if merged(request, form).is_valid():
        with errors_beside_fields(form):
            schedules.evaluation_schedule_set(actor, profile, **form.cleaned_data)
            messages.success(request, "Schedule saved.")
            return redirect(actor.workspace.url("golden_set", profile_id))
    context = {"form": form}
    return render_dialog(request, "schedules/evaluation.html", context, status=form_status(form))


@never_cache
@page(get=Right.RUN, post=Right.RUN)
def automation_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = AutomationForm(submitted(request), actor)
    if form.is_valid():
        with errors_beside_fields(form):
            return _show_secret(request, *automation_create(actor, **form.cleaned_data))
    return _render_form(request, Automation, form)


@never_cache
@page(post=Right.MANAGE)
def pull_requests_count(request: HttpRequest, actor: Actor) -> HttpResponse:
    project = project_elsewhere(actor.workspace).name
    made = automation_create(actor, name=PULL_REQUESTS, project=project, counts_only=True)
    return _show_secret(request, *made)


@page(get=Right.READ)
def automation_detail(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    automation = services.trigger_named(actor, Automation, name)
    context = {
        "trigger": automation,
        "is_open": automation.is_open_to(actor),
        "url": absolute_url(request, automation.hook_path),
        "latest": automation.deliveries.first(),
        "page": paginate_history(request, _with_runs(automation.deliveries.all())),
    }
    return render_page(request, "automations/detail.html", context)


@never_cache
@page(get=Right.RUN, post=Right.RUN)
def automation_secret(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    if request.method == "POST":
        return _show_secret(request, *automation_replace_secret(actor, name))
    context = {"trigger": services.own_trigger(actor, Automation, name)}
    return render_dialog(request, "automations/replace_secret.html", context)


def _with_runs(occurrences: QuerySet[Any]) -> QuerySet[Any]:
    steps = Prefetch("run__led_workflow__steps", steps_to_show(with_answers=False))
    return occurrences.select_related("run__led_workflow").prefetch_related(steps)


def _show_secret(request: HttpRequest, automation: Automation, secret: str) -> HttpResponse:
    url = absolute_url(request, automation.hook_path)
    context = {"secret": secret, "url": url, "trigger": automation}
    return render_dialog(request, "automations/secret.html", context)


def _render_form(
    request: HttpRequest, kind: type[Trigger], form: TriggerForm, **context: Any
) -> HttpResponse:
    context |= {"form": form, "noun": kind.source.value}
    return render_dialog(request, "triggers/form.html", context, status=form_status(form))
