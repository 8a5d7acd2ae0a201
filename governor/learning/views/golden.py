"""The Golden set view: a profile's cases, and their evaluations."""

from typing import Any

from django import forms
from django.contrib import messages
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.common.errors import Conflict
from agentsettings.web.edits import merged
from agentsettings.web.forms import ProseField, errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, paginate, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.models import Workspace
from agentsettings.workspaces.pages import page
from governor.learning.golden import cases, evaluations
from governor.learning.models import CHECKS_SCHEMA, Case
from governor.runs.selectors import get_run
from profiles.selectors import get_profile

managing = page(get=Right.MANAGE, post=Right.MANAGE)


class LinesField(ProseField):
    def __init__(self, help_text: str = "One to a line.") -> None:
        super().__init__(rows=2, required=False, help_text=help_text)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).split("\n") if line.strip()]


class CaseForm(forms.Form):
    name = forms.CharField(max_length=100)
    project = forms.ChoiceField()
    prompt = ProseField()
    succeeded = forms.BooleanField(label="The run must succeed", required=False, initial=True)
    answer_contains = LinesField()
    answer_lacks = LinesField()
    answer_equals = ProseField(rows=2, required=False)
    tool_called = LinesField("Gateway tools, such as task.list, one to a line.")
    tool_not_called = LinesField("A call that was refused counts too.")
    diff_touches = LinesField("Files or directories, one to a line.")
    diff_contains = LinesField()
    max_cost_usd = forms.FloatField(label="Cost at most ($)", required=False, min_value=0)
    max_turns = forms.IntegerField(label="Turns at most", required=False, min_value=1)
    rubric = ProseField(rows=3, required=False, help_text="If set, a judge scores the work by it.")

    def __init__(self, *args: Any, workspace: Workspace, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        projects = [(project.name, project.name) for project in workspace.projects.all()]
        if self.initial.get("project") == "":  # It was deleted.
            projects.insert(0, ("", "Choose a project"))
        self.fields["project"] = forms.ChoiceField(choices=projects)

    def values(self) -> dict[str, Any]:
        values = dict(self.cleaned_data)
        for name, field in self.fields.items():
            # An imported text may span lines, and the textarea would split it into several.
            # So a list that the person did not touch is kept as it was stored.
            stored = self.initial.get(name)
            if (
                isinstance(stored, list)
                and field.clean(field.prepare_value(stored)) == values[name]
            ):
                values[name] = stored
        checks = {name: values.pop(name) for name in CHECKS_SCHEMA["properties"]}
        return values | {"checks": {n: v for n, v in checks.items() if v not in (None, "", [])}}


class ImportForm(forms.Form):
    file = forms.FileField(
        help_text='JSON Lines, such as {"name": "Sum", "prompt": "2 + 2?", '
        '"checks": {"answer_contains": ["4"]}}'
    )


@page(get=Right.MANAGE)
def golden_set(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    profile = get_profile(actor, pk=profile_id)
    shown = paginate(request, evaluations.visible_evaluations(actor, profile))
    context = {
        "profile": profile,
        "view": "profile_governor",
        "cases": profile.cases.select_related("project"),
        "under_way": evaluations.evaluation_under_way(profile),
        "page": shown,
        "evaluations": [(evaluation, evaluations.summarise(evaluation)) for evaluation in shown],
    }
    return render_page(request, "golden/set.html", context)


@managing
def case_new(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    return _case_dialog(request, actor, Case(profile=get_profile(actor, pk=profile_id)), {})


@managing
def case_from_run(request: HttpRequest, actor: Actor, run_id: int) -> HttpResponse:
    run = get_run(actor, run_id)
    if run.profile is None:
        raise Conflict(f"Run {run.pk} has no profile to add a case to.")
    initial = {"name": f"Run {run.pk}", "project": str(run.project or ""), "prompt": run.prompt}
    return _case_dialog(request, actor, Case(profile=run.profile), initial)


@page(get=Right.MANAGE, post=Right.MANAGE, edits=True)
def case_edit(request: HttpRequest, actor: Actor, profile_id: int, case_id: int) -> HttpResponse:
    case = cases.get_case(get_profile(actor, pk=profile_id), case_id)
    initial = model_to_dict(case) | case.checks | {"project": str(case.project or "")}
    return _case_dialog(request, actor, case, initial)


@managing
def case_delete(request: HttpRequest, actor: Actor, profile_id: int, case_id: int) -> HttpResponse:
    case = cases.get_case(get_profile(actor, pk=profile_id), case_id)
    if request.method == "POST":
        cases.case_delete(actor, case)
        return _back(request, actor, profile_id, f"Case “{case}” deleted.")
    context = {"subject": case, "consequence": "Past audits keep their results."}
    return render_dialog(request, "components/confirm_delete.html", context)


@managing
def case_import(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    profile = get_profile(actor, pk=profile_id)
    form, report = ImportForm(submitted(request), request.FILES or None), None
    if form.is_valid():
        with errors_beside_fields(form, otherwise="file"):
            content = form.cleaned_data["file"].read(cases.MAX_IMPORT_BYTES + 1)
            report = cases.cases_import(actor, profile, content)
    context = {"form": form, "profile": profile, "report": report}
    return render_dialog(request, "golden/import.html", context, status=form_status(form))


@page(post=Right.MANAGE)
def evaluation_start(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    evaluation = evaluations.evaluation_start(actor, get_profile(actor, pk=profile_id))
    return redirect(actor.workspace.url("golden_audit", profile_id, evaluation.pk))


@page(post=Right.OWN)
def proposal_evaluate(
    request: HttpRequest, actor: Actor, profile_id: int, decision_id: int
) -> HttpResponse:
    evaluation = evaluations.proposal_evaluate(
        actor, get_profile(actor, pk=profile_id), decision_id
    )
    return redirect(actor.workspace.url("golden_audit", profile_id, evaluation.pk))


@page(get=Right.MANAGE)
def evaluation_detail(
    request: HttpRequest, actor: Actor, profile_id: int, evaluation_id: int
) -> HttpResponse:
    profile = get_profile(actor, pk=profile_id)
    evaluation = evaluations.get_evaluation(actor, profile, evaluation_id)
    context = {
        "profile": profile,
        "evaluation": evaluation,
        "summary": evaluations.summarise(evaluation),
    }
    return render_page(request, "golden/evaluation.html", context)


@managing
def evaluation_cancel(
    request: HttpRequest, actor: Actor, profile_id: int, evaluation_id: int
) -> HttpResponse:
    profile = get_profile(actor, pk=profile_id)
    if request.method != "POST":
        context = {"evaluation": evaluations.get_evaluation(actor, profile, evaluation_id)}
        return render_dialog(request, "golden/cancel.html", context)
    evaluations.evaluation_cancel(actor, profile, evaluation_id)
    messages.success(request, "Audit cancelled.")
    return redirect(actor.workspace.url("golden_audit", profile_id, evaluation_id))


@page(post=Right.MANAGE)
def result_mark(
    request: HttpRequest, actor: Actor, profile_id: int, evaluation_id: int, result_id: int
) -> HttpResponse:
    evaluation = evaluations.get_evaluation(actor, get_profile(actor, pk=profile_id), evaluation_id)
    passed = {"pass": True, "fail": False}.get(request.POST.get("mark", ""))
    result = evaluations.result_mark(actor, evaluation, result_id, passed=passed)
    messages.success(request, f"Your mark for “{result}” is saved.")
    return redirect(actor.workspace.url("golden_audit", profile_id, evaluation_id))


def _case_dialog(
    request: HttpRequest, actor: Actor, case: Case, initial: dict[str, Any]
) -> HttpResponse:
    form = CaseForm(submitted(request), initial=initial, workspace=actor.workspace)
    if (merged(request, form) if case.pk else form).is_valid():
        with errors_beside_fields(form):
            cases.case_save(actor, case, **form.values())
            return _back(request, actor, case.profile_id, f"Case “{case}” saved.")
    context = {"form": form, "case": case}
    return render_dialog(request, "golden/case.html", context, status=form_status(form))


def _back(request: HttpRequest, actor: Actor, profile_id: int, message: str) -> HttpResponse:
    messages.success(request, message)
    return redirect(actor.workspace.url("golden_set", profile_id))
