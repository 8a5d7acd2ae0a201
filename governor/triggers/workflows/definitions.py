"""Saving workflows, and what depends on them."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Prefetch, QuerySet

from agentsettings.common.errors import Blocked, NotFound, explain
from agentsettings.common.text import one_line
from agentsettings.common.validation import require_storable, validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import Workspace
from governor.triggers.models import (
    MAX_STEP_NAME,
    MAX_STEP_PROMPT,
    MAX_STEPS,
    Automation,
    Schedule,
    Step,
    Workflow,
    WorkflowAction,
)
from profiles.models import Profile

Steps = Sequence[Mapping[str, Any]]
"""Each has a `prompt`, and may have a `name` and a `profile`, which is a slug."""

RESERVED = "runs"  # The API lists workflow runs at /workflows/runs.
EXAMPLE: dict[str, Any] = {
    "name": "plan-code-review",
    "description": "Plan, Code, Review: one agent plans, one makes the change, and one checks it.",
    "steps": [
        {
            "name": "Plan",
            "profile": "planner",
            "prompt": "Plan the task, and write the plan to PLAN.md. Answer with a summary of it.",
        },
        {
            "name": "Code",
            "profile": "coder",
            "prompt": "Carry out the plan in PLAN.md, and run the tests. If part of the plan "
            "proves wrong, say why. When you have finished, delete PLAN.md.",
        },
        {
            "name": "Review",
            "profile": "reviewer",
            "prompt": "Review the changes against the task. Answer with a short account of what "
            "they do, and then your findings.",
        },
    ],
}


def workflows_of(workspace: Workspace) -> QuerySet[Workflow]:
    steps = Prefetch("steps", Step.objects.select_related("profile"))
    return workspace.workflows.prefetch_related(steps)


def workflow_named(actor: Actor, name: str) -> Workflow:
    if workflow := workflows_of(actor.workspace).filter(name=name.lower()).first():
        return workflow
    raise NotFound(f"There is no workflow “{name}”.")


def workflow_create(
    actor: Actor, *, name: str, steps: Steps, description: str = "", any_profile: bool = False
) -> Workflow:
    """`any_profile` is for a file, which may describe a pin that cannot run at the moment."""
    with writing(actor, Right.MANAGE, changes_access=False):
        name = name.strip().lower()
        require_storable({"name": name})
        if name == RESERVED or actor.workspace.workflows.filter(name=name).exists():
            raise ValidationError({"name": f"The name “{name}” is taken."})
        workflow = Workflow(workspace=actor.workspace, name=name, description=one_line(description))
        validate(workflow)
        workflow.save()
        saved = _replace_steps(workflow, steps, any_profile=any_profile)
        audit.record(actor, WorkflowAction.CREATED, workflow, {"steps": saved})
    return workflow_named(actor, name)


def workflow_update(
    actor: Actor,
    name: str,
    *,
    steps: Steps | None = None,
    description: str | None = None,
    any_profile: bool = False,
) -> Workflow:
    """What is None stays as it is. A workflow run that is under way keeps the steps that it had."""
    with writing(actor, Right.MANAGE, changes_access=False):
        workflow = workflow_named(actor, name)
        before = workflow.as_json()
        after = dict(before)
        if description is not None:
            after["description"] = workflow.description = one_line(description)
            validate(workflow)
            workflow.save()
        if steps is not None:
            after["steps"] = _replace_steps(workflow, steps, any_profile=any_profile)
        if changed := audit.changes(before, after):
            audit.record(actor, WorkflowAction.UPDATED, workflow, changed)
    return workflow_named(actor, name)


def workflow_delete(actor: Actor, name: str) -> None:
    with writing(actor, Right.MANAGE, changes_access=False):
        workflow = workflow_named(actor, name)
        if blockers := triggers_starting(workflow):
            raise Blocked(f"“{workflow}” is still started by", blockers)
        audit.record(actor, WorkflowAction.DELETED, workflow)
        workflow.delete()


def triggers_starting(workflow: Workflow) -> list[str]:
    kinds = (Schedule, Automation)
    return [f"{k.source} “{each}”" for k in kinds for each in k.objects.filter(workflow=workflow)]


def workflows_pinning(profile: Profile) -> list[str]:
    pinning = Workflow.objects.filter(steps__profile=profile).distinct()
    return [f"workflow “{workflow}”" for workflow in pinning]


def _replace_steps(workflow: Workflow, given: Steps, *, any_profile: bool) -> list[dict[str, Any]]:
    if not 1 <= len(given) <= MAX_STEPS:
        raise ValidationError({"steps": f"A workflow has between 1 and {MAX_STEPS} steps."})
    pinned = {step.profile_id for step in workflow.steps.all()}
    steps, problems = [], []
    for number, values in enumerate(given, start=1):
        try:
            step = _step_from(workflow, number, values)
            if step.profile and not (any_profile or step.profile_id in pinned):
                _require_pinnable(step.profile)
            steps.append(step)
        except ValidationError as error:
            problems.append(f"Step {number}: {explain(error)}")
    if problems:
        raise ValidationError({"steps": problems})
    Step.objects.filter(workflow=workflow).delete()
    return [step.as_json() for step in Step.objects.bulk_create(steps)]


def _step_from(workflow: Workflow, number: int, values: Mapping[str, Any]) -> Step:
    require_storable(dict(values))
    name, prompt, slug = one_line(values.get("name", "")), values["prompt"], values.get("profile")
    if len(name) > MAX_STEP_NAME:
        raise ValidationError(f"Its name can have at most {MAX_STEP_NAME} characters.")
    if not prompt.strip() or len(prompt) > MAX_STEP_PROMPT:
        raise ValidationError(f"Say what to do, in at most {MAX_STEP_PROMPT:,} characters.")
    step = Step(workflow=workflow, number=number, name=name, prompt=prompt)
    if slug is not None:
        step.profile = workflow.workspace.profiles.filter(slug=slug.lower()).first()
        if step.profile is None:
            raise ValidationError(f"There is no profile “{slug[:100]}”.")
    return step


def _require_pinnable(profile: Profile) -> None:
    if not profile.enabled:
        raise ValidationError(f"“{profile}” is disabled.")
    if profile.subagent_only:
        raise ValidationError(f"“{profile}” runs only as a subagent.")
