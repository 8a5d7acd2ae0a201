"""Resolving what a run will use. Every value comes with its origin."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.autonomy import Effect
from agentsettings.workspaces.models import Project, User
from capabilities.inventory import tools_of
from governor.protocol.limits import unhonoured
from governor.runs import above
from governor.runs.planning.access import (
    access_of_run,
    access_on_trial,
    as_proposed,
    preferred,
    servers_beside,
)
from profiles.access.overlays import (
    PERSONAL,
    PROJECT,
    Layer,
    layers_for,
    limits_of,
    narrowed,
    winner,
)
from profiles.access.resolution import resolve_access
from profiles.catalog import Catalog
from profiles.choices import Agent, ExecutionMode, ModelPolicy
from profiles.models import Profile
from profiles.overlays.rules import narrowing
from profiles.policy import Access, decide_native, natives_offered, offered
from profiles.prompt import composition as prompt

RUNNER_DEFAULTS = {
    "agent": Agent.CLAUDE.value,
    "model": None,
    "effort": None,
    "theme": None,
    "max_turns": 500,
    "execution_mode": ExecutionMode.NORMAL.value,
}
AS_IN_THE_PROFILE = [
    "timeout_minutes", "pre_flight_checks", "post_flight_checks", "require_review", "pr_template",
    "instruction_scopes", "actions",
]  # fmt: skip
MODEL_REASONS = {
    "task": "The task named it.",
    "profile (fixed)": "The profile is fixed to it.",
    PROJECT: "The project overlay prefers it.",
    PERSONAL: "The personal overlay prefers it.",
    "runner default": "Nothing named a model, so the CLI uses its own default.",
}
RETRY_DEFAULTS = {"attempts": 1, "interval_seconds": 30, "model_fallback": []}


@dataclass(frozen=True)
class Task:
    """What a launch asks for. None leaves the choice to the profile."""

    prompt: str = ""
    agent: str | None = None
    model: str | None = None
    effort: str | None = None
    max_turns: int | None = None
    interactive: bool = False
    may_experiment: bool = True
    is_preview: bool = False
    """A dry run, which cannot foretell an experiment: those are drawn at launch."""
    worker_groups: list[str] | None = None


@dataclass(frozen=True)
class Choice:
    model: str
    reason: str
    alternatives: Sequence[str] = ()
    """The models that an experiment could have drawn instead."""


def resolve_plan(
    project: Project,
    profile: Profile | None,
    person: User,
    task: Task,
    *,
    ours: bool = False,
    access: Access | None = None,
    overlays: Sequence[Layer] = (),
    limits: Sequence[Layer] = (),
) -> dict[str, Any]:
    """`ours` says that our launcher will execute the run. `access` replaces the profile's.

    `limits` narrow the run for good, whatever becomes of its `overlays`.
    """
    workspace = project.workspace
    values, origins = _by_precedence(profile, task)
    values["worker_groups"], origins["worker_groups"] = worker_groups_for(project, profile, task)
    layers = [*limits, *overlays]
    preferences, ignored = preferred(profile, values["agent"], layers)
    for key, (value, origin) in preferences.items():
        if origins[key] != "task":
            values[key], origins[key] = value, origin
    choice = None if "model" in preferences else _learned_choice(profile, task, values["agent"])
    if choice:
        values["model"], origins["model"] = choice.model, "governor"
    access = narrowed(access or resolve_access(workspace, profile, project), layers)
    natives = natives_offered(access)
    asking = [n for n in natives if decide_native(access, n).effect is Effect.ASK]
    tools = tools_of(workspace)
    is_headless_claude = values["agent"] == Agent.CLAUDE and not task.interactive
    abilities = {
        "prompts_to_inbox": ours and is_headless_claude and bool(asking),
        "beside_agent": servers_beside(offered(access, tools)) if ours else {},
    }
    settings = profile or Profile(workspace=workspace)
    occasion = prompt.Occasion(settings, values["agent"], project, person, task.prompt)
    parts = prompt.compose(occasion)
    if extra := winner(layers, "instructions"):
        text, origins["extra_instructions"] = extra.values["instructions"], extra.origin
        parts.append(prompt.Part("Extra instructions", text, is_personal=extra.origin == PERSONAL))
    origins["tools"] = narrowing(access.grants_origin, layers, "capability_allowlist")
    plan = {
        **values,
        "model_reason": choice.reason if choice else MODEL_REASONS[origins["model"]],
        **abilities,
        "profile": profile and profile.slug,
        "base_prompt": prompt.base_prompt_of(settings),
        "system_prompt": prompt.system_prompt([part for part in parts if not part.is_personal]),
        "personal_prompt": prompt.system_prompt([part for part in parts if part.is_personal]),
        "tools": [tool.name for tool in offered(access_of_run(access, abilities), tools)],
        "native_tools": natives,
        "native_tools_that_ask": asking,
        "retry": _retry(settings, values["model"]),
        **settings.values(AS_IN_THE_PROFILE),
        "skills": [skill.name for skill in prompt.skills_for(occasion)],
        "autonomy": access.autonomy.value,
        "overlays": list(dict.fromkeys(layer.origin for layer in layers)),
        "limits": list(map(asdict, limits)),
        "trusts_checkout": project.trusted,
        "origins": origins | {"autonomy": access.autonomy_origin},
    }
    warnings = _warnings(Catalog(workspace), profile, task, values)
    unmet = unhonoured(plan, interactive=task.interactive)
    return plan | {
        "warnings": [*warnings, *ignored, *unmet, *prompt.instructions_of(settings).warnings]
    }


def resolve_audit_plan(
    project: Project,
    profile: Profile,
    person: User,
    task: Task,
    proposed: dict[str, Any],
    limits: Sequence[Layer] = (),
) -> dict[str, Any]:
    """An audit measures one model's work, which nobody is waiting to review."""
    access = access_on_trial(profile, project, proposed) if proposed else None
    task = replace(task, may_experiment=False)
    narrowings = limits_of(layers_for(profile, project))
    plan = resolve_plan(
        project,
        as_proposed(profile, proposed),
        person,
        task,
        ours=True,
        access=access,
        overlays=narrowings,
        limits=limits,
    )
    return plan | {
        "proposed": proposed,
        "personal_prompt": "",
        "require_review": False,
        "post_flight_checks": [],
        "retry": plan["retry"] | {"model_fallback": []},
    }


def _by_precedence(profile: Profile | None, task: Task) -> tuple[dict[str, Any], dict[str, str]]:
    """The task, then the profile, then the runner default. A fixed model beats them all."""
    layers = {"task": vars(task), "profile": {}, "runner default": RUNNER_DEFAULTS}
    if profile:
        layers["profile"] = {
            "agent": profile.default_agent,
            "effort": profile.reasoning_effort,
            "theme": profile.theme,
            "max_turns": profile.max_turns,
            "execution_mode": profile.execution_mode,
        }
        if profile.model_policy == ModelPolicy.FIXED:
            _require_agent_for_fixed_model(profile, task)
            layers = {"profile (fixed)": {"model": profile.fixed_model}} | layers
    if task.agent not in {None, Agent.CLAUDE}:
        layers["task"] = layers["task"] | {"execution_mode": ExecutionMode.NORMAL.value}

    origins = {
        key: next((name for name, layer in layers.items() if layer.get(key)), "runner default")
        for key in RUNNER_DEFAULTS
    }
    return {key: layers[origin][key] for key, origin in origins.items()}, origins


def worker_groups_for(
    project: Project, profile: Profile | None, task: Task
) -> tuple[list[str], str]:
    """The other way round from the rest, so that a task cannot leave the runners it is kept to."""
    if profile and profile.required_worker_groups is not None:
        return profile.required_worker_groups, "profile"
    if project.required_worker_groups is not None:
        return project.required_worker_groups, "project"
    return task.worker_groups or [], "task"


def _learned_choice(profile: Profile | None, task: Task, agent: str) -> Choice | None:
    if profile is None or profile.model_policy != ModelPolicy.AUTO or task.model:
        return None
    may_experiment = task.may_experiment and not (task.interactive or task.is_preview)
    choice = above.sequels.choose_model(profile, agent, may_experiment=may_experiment)
    if choice and choice.alternatives and task.is_preview:
        others = " or ".join(choice.alternatives)
        kept = "An interactive run gets it" if task.interactive else "It is the best so far"
        reason = f"{kept}, but a headless run (-p) may try {others}. --model makes sure of one."
        return replace(choice, reason=reason)
    return choice


def _retry(profile: Profile, model: str | None) -> dict[str, Any]:
    policy = {name: profile.retry_policy.get(name, value) for name, value in RETRY_DEFAULTS.items()}
    return policy | {"model_fallback": [m for m in policy["model_fallback"] if m != model]}


def _require_agent_for_fixed_model(profile: Profile, task: Task) -> None:
    if task.agent not in {None, profile.default_agent}:
        raise ValidationError(
            {
                "agent": f"“{profile}” is fixed to {profile.fixed_model}, which runs on "
                f"{profile.get_default_agent_display()}."
            }
        )


def _warnings(
    catalog: Catalog, profile: Profile | None, task: Task, values: dict[str, Any]
) -> Iterator[str]:
    if task.model and task.model != values["model"]:
        yield f"The profile fixes the model to {values['model']}, so {task.model} was ignored."
    if catalog.is_retired(values["agent"], values["model"]):
        yield f"The model {values['model']} has been retired."
    if profile and profile.execution_mode != values["execution_mode"]:
        yield "Workflow mode needs Claude Code, so this run uses Normal."
