"""What a machine is told to hold its sessions to."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

from django.db.models import Model

from agentsettings.common.errors import Refusal
from agentsettings.workspaces.models import Project, User, Workspace
from capabilities.models import Memory
from governor.learning.models import Rollout, RolloutStatus
from governor.learning.rollouts.assignment import side_of_person
from governor.protocol import machines as protocol
from governor.protocol.machines import Policy, Standing, Terms
from governor.protocol.plan import extended
from governor.runs.lifecycle.revoking import PERSONAL_PROFILE_DELETED
from governor.runs.machines import active_profile_on
from governor.runs.models import Machine, Run, Status
from governor.runs.planning.access import as_proposed
from governor.runs.selectors import project_elsewhere
from governor.runs.usage.caps import Stops
from profiles.access.overlays import Layer, layer_of, layers_for, narrowed, winner
from profiles.access.resolution import resolve_access
from profiles.access.runnable import Stage, require_runnable
from profiles.catalog import Catalog
from profiles.choices import ModelPolicy
from profiles.models import ActiveProfile, Overlay, PersonalProfile, Profile
from profiles.policy.portable import access_as_json
from profiles.prompt.composition import Occasion, Part, compose, system_prompt
from profiles.selectors import default_profile_in

Value = TypeVar("Value")
Row = TypeVar("Row", bound=Model)

PERSONAL_MARK, ROLLOUT_MARK = ".personal", ".rollout"


class WorkspaceTerms:
    """A workspace's terms at one revision.

    After a change every machine asks at once, so each part is worked out once and shared.
    """

    def __init__(self, workspace_id: int, revision: str) -> None:
        self.workspace, self.revision = Workspace.objects.get(pk=workspace_id), revision
        self._parts: dict[Hashable, Any] = {}

    @cached_property
    def secrets(self) -> tuple[str, ...]:
        return self.workspace.secrets.to_mask()

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.workspace)

    def row(self, model: type[Row], pk: int) -> Row:
        found: Row = self._once(_row, model, pk)
        return found

    def policy_for(self, machine: Machine) -> Policy:
        active, elsewhere = (
            active_profile_on(machine),
            self._once(project_elsewhere, self.workspace),
        )
        return Policy(
            revision=self.revision,
            offline_hours=self.workspace.offline_hours,
            projects=[
                self._for_project(project, active, machine.user)
                for project in self._projects
                if project.repository or project == elsewhere
            ],
            elsewhere=elsewhere.name,
        )

    def standing_of(self, run: Run) -> Standing:
        """The prompt is the one that it began with. All else is as things are now."""
        is_running = run.status == Status.RUNNING
        person = self.row(User, run.person_id)
        profile = self.row(Profile, run.profile_id) if run.profile_id else None
        project = self.row(Project, run.project_id) if run.project_id else None
        rollout, planned = self._rollouts.get(run.profile_id or 0), run.plan.get("rollout")
        is_tried = rollout and planned and (planned["id"], planned["side"]) == (rollout.pk, "trial")
        trial = rollout if is_tried else None
        personal = run.personal_profile
        terms = self._terms(profile, project, person, Stage.UNDER_WAY, trial, personal)
        if run.uses_personal_profile and personal is None:
            terms["refusal"] = f"{PERSONAL_PROFILE_DELETED} Start a new session."
        terms["id"] += f".{run.pk}.{run.status}"
        terms["prompt"] = run.plan_for(person)["system_prompt"]
        if not is_running:
            ended = f"This session, run {run.pk}, has ended."
            terms["refusal"] = " ".join(
                filter(None, [ended, run.status_reason, "Start a new one."])
            )
        return Standing(run=run.pk, is_running=is_running, terms=terms)

    def _for_project(
        self, project: Project, active: ActiveProfile, person: User
    ) -> protocol.Project:
        profile = active.shared or self._once(default_profile_in, project)
        rollout = self._rollouts.get(profile.pk) if profile else None
        trial = rollout if rollout and side_of_person(rollout, person.pk).on_trial else None
        terms = self._terms(profile, project, person, Stage.LAUNCH, trial, active.personal)
        terms["id"] += f"{PERSONAL_MARK}{active.personal_id}" if active.personal else ""
        terms["id"] += f"{ROLLOUT_MARK}{rollout.pk}" if rollout else ""
        terms["prompt"] = self._prompt(profile, project, person, trial, active.personal)
        return protocol.Project(name=project.name, repository=project.repository, terms=terms)

    def _terms(
        self,
        profile: Profile | None,
        project: Project | None,
        person: User,
        stage: Stage,
        trial: Rollout | None,
        personal: PersonalProfile | None,
    ) -> Terms:
        overlay_of = person if person.pk in self._with_overlays else None
        settings = self._once(self._settings, profile, trial)
        return Terms(
            id=f"{profile.pk if profile else 0}.{project.pk if project else 0}.{self.revision}",
            profile=profile.slug if profile else None,
            access=self._once(self._access, profile, project, overlay_of, personal),
            prompt="",
            fixed_model=settings.fixed_model
            if settings.model_policy == ModelPolicy.FIXED
            else None,
            refusal=self._once(obstacle_in, profile, person, stage)
            or str(self._stops.stop_for(person, project, profile)),
        )

    def _access(
        self,
        profile: Profile | None,
        project: Project | None,
        person: User | None,
        personal: PersonalProfile | None,
    ) -> dict[str, Any]:
        access = self._once(resolve_access, self.workspace, profile, project)
        layers = [*self._layers(profile, project, person), *_layers_of(personal)]
        return access_as_json(narrowed(access, layers))

    def _prompt(
        self,
        profile: Profile | None,
        project: Project,
        person: User,
        trial: Rollout | None,
        personal: PersonalProfile | None,
    ) -> str:
        """Put together from parts, or every person would cost as much as every project."""
        parts = [*self._once(self._composed, profile, project, None, trial, personal)]
        if person.pk in self._with_memories:
            theirs = self._once(self._composed, profile, None, person, None)
            parts += [part for part in theirs if part.is_personal]
        extra = winner(self._layers(profile, project, person), "instructions")
        added = [extra.values["instructions"] if extra else "", personal.prompt if personal else ""]
        return extended(system_prompt(parts), *filter(str.strip, added))

    def _composed(
        self,
        profile: Profile | None,
        project: Project | None,
        person: User | None,
        trial: Rollout | None,
        personal: PersonalProfile | None = None,
    ) -> list[Part]:
        settings = self._once(self._settings, profile, trial)
        layers = _layers_of(personal)
        return compose(Occasion(settings, settings.default_agent, project, person, layers=layers))

    def _settings(self, profile: Profile | None, trial: Rollout | None) -> Profile:
        settings = profile or Profile(workspace=self.workspace)
        return as_proposed(settings, trial.changes) if trial else settings

    def _layers(
        self, profile: Profile | None, project: Project | None, person: User | None
    ) -> list[Layer]:
        has_own = person and person.pk in self._with_overlays
        own = self._once(layers_for, profile, None, person) if has_own else []
        return [*self._once(layers_for, profile, project), *own]

    def _once(self, work_out: Callable[..., Value], *given: Hashable) -> Value:
        if (key := (work_out.__name__, *given)) not in self._parts:
            self._parts[key] = work_out(*given)
        part: Value = self._parts[key]
        return part

    @cached_property
    def _stops(self) -> Stops:
        return Stops(self.workspace)

    @cached_property
    def _projects(self) -> list[Project]:
        return list(self.workspace.projects.order_by("pk"))

    @cached_property
    def _rollouts(self) -> dict[int, Rollout]:
        running = Rollout.objects.filter(
            profile__workspace=self.workspace, status=RolloutStatus.RUNNING
        )
        return {rollout.profile_id: rollout for rollout in running.defer("history")}

    @cached_property
    def _with_overlays(self) -> set[int]:
        overlays = Overlay.objects.filter(profile__workspace=self.workspace)
        return set(overlays.values_list("person", flat=True))

    @cached_property
    def _with_memories(self) -> set[int]:
        memories = Memory.objects.filter(workspace=self.workspace).order_by()
        return set(memories.values_list("owner", flat=True).distinct())


def profile_id_in(terms_id: str) -> int | None:
    """0 is no profile, and None an id that we never gave."""
    return _number(terms_id.partition(".")[0])


def personal_profile_id_in(terms_id: str) -> int | None:
    return _number(terms_id.partition(PERSONAL_MARK)[2].partition(".")[0])


def rollout_id_in(terms_id: str) -> int | None:
    """The rollout that was running when these terms were given."""
    return _number(terms_id.partition(ROLLOUT_MARK)[2])


def obstacle_in(profile: Profile | None, person: User, stage: Stage) -> str:
    """Why the person may not run it, or empty. Anyone may run with no profile."""
    try:
        if profile:
            require_runnable(profile, person, stage)
    except Refusal as refusal:
        return f"{str(refusal).removesuffix('.')}."
    return ""


def _layers_of(personal: PersonalProfile | None) -> list[Layer]:
    return [layer_of(personal)] if personal else []


def _number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else None


def _row(model: type[Row], pk: int) -> Row:
    return model._default_manager.get(pk=pk)
