"""What a change to a workspace, or to something in it, means for everything else that it holds."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from django.db.models import QuerySet
from django.db.models.functions import Lower
from django.utils import timezone

from agentsettings.workspaces.above import Change, Holding
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import ApiToken, Project, User, Workspace
from capabilities.connections.services import personal_secrets_held
from capabilities.mcps.oauth import grants
from capabilities.mcps.oauth.services import grants_held
from capabilities.mcps.presets import add_presets
from capabilities.memories.services import memories_in_project
from capabilities.models import PersonalSecret, Secret, ServerTool
from capabilities.skills.selectors import skills_scoped_to
from capabilities.skills.services import add_built_in_skills
from governor.inbox import tool_changes
from governor.inbox.models import Channel
from governor.inbox.notifications import delivery
from governor.learning.rollouts import services as rollouts
from governor.machines import services as machines
from governor.runs import queue, runner_tokens, search, selectors
from governor.runs.checks import judging
from governor.runs.lifecycle import ending, revoking
from governor.runs.models import Run
from governor.runs.planning.sides import TRIABLE
from governor.spend.caps import services as caps
from governor.triggers import automations, chat, schedules
from governor.triggers import services as triggers
from governor.triggers.models import Automation, Schedule, SlackApp
from governor.triggers.workflows import definitions as workflows
from governor.triggers.workflows import running as workflow_runs
from profiles.models import ChosenTeam, Profile
from profiles.overlays import services as overlays
from profiles.policy.rules.rule import TEAM_PREFIX
from profiles.rules import services as rules
from profiles.services import built_ins, editing, lifecycle

if TYPE_CHECKING:
    from profiles.formats.reading import Format, Kind
    from profiles.formats.writing import Exported


def provision(workspace: Workspace) -> None:
    """Adds what ships with the product. It is repeated after each upgrade."""
    add_presets(workspace)
    add_built_in_skills(workspace)
    built_ins.sync_built_ins(workspace)
    rules.sync_starter_rules(workspace)


def make_coder_the_default(owner: Actor) -> None:
    lifecycle.promote_coder(owner)


def fill_example(owner: Actor) -> None:
    from governor.example import story  # Few workers ever need it.

    story.play(owner)


def work_under_way(workspace: Workspace) -> list[str]:
    return selectors.runs_under_way(workspace)


def shut_down(workspace: Workspace) -> None:
    """It is being deleted. Nothing may start in it, or be sent from it, until its rows are gone."""
    grants.end_all_in(workspace)
    for model in (Schedule, Automation, SlackApp, Channel, Secret, PersonalSecret):
        model.objects.filter(workspace=workspace).delete()
    workspace.runner_tokens.filter(revoked_at=None).update(revoked_at=timezone.now())


def stop_for_pause(actor: Actor, reason: str) -> None:
    queue.requeue_judges(actor.workspace, reason)
    revoking.cancel_headless_runs(actor, reason)


def go_on_after_pause(workspace: Workspace) -> None:
    """Queued runs and due schedules have only been waiting, and need nothing."""
    judging.restart_waits(workspace)


def secrets_to_mask(workspace: Workspace) -> tuple[str, ...]:
    return workspace.secrets.to_mask()


def profile_names(workspace: Workspace) -> QuerySet[Profile, tuple[int, str]]:
    """Each profile's id and name, in the order in which a picker lists them."""
    return workspace.profiles.order_by(Lower("name"), "slug").values_list("pk", "name")


def has_run(workspace: Workspace, run_id: int) -> bool:
    return workspace.runs.filter(pk=run_id).exists()


def projects_of_runs(workspace: Workspace, run_ids: Iterable[int]) -> dict[int, int | None]:
    """The id of each run's project, by the run's id."""
    return dict(workspace.runs.filter(pk__in=run_ids).values_list("pk", "project"))


def places_of_runs(workspace: Workspace, run_ids: Iterable[int]) -> dict[int, tuple[str, str]]:
    """Each run's project and repository as they were then, by the run's id."""
    rows = workspace.runs.filter(pk__in=run_ids).values_list("pk", "project_name", "repository")
    return {pk: (project, repository) for pk, project, repository in rows}


def runs_in(workspace: Workspace, project: str, repository: str) -> QuerySet[Run]:
    return workspace.runs.filter(search.in_project(project), search.in_repository(repository))


def pins_of_project(project: Project) -> list[str]:
    """What still needs the project, and so stops it from being deleted."""
    return [
        *memories_in_project(project),
        *skills_scoped_to(project=project),
        *selectors.runs_pinning_project(project),
        *triggers.named(project=project),
        *workflow_runs.runs_pinning_project(project),
    ]


def forget_project(actor: Actor, project: Project) -> None:
    """It is about to be deleted."""
    rules.rules_delete_with(actor, project)
    caps.cap_delete_with(actor, project)


def pins_of_profile(profile: Profile) -> list[str]:
    return [
        *(f"project “{project}”" for project in profile.projects.all()),
        *skills_scoped_to(profile=profile),
        *selectors.runs_pinning_profile(profile),
        *triggers.named(profile=profile),
        *workflows.workflows_pinning(profile),
        *workflow_runs.runs_pinning_profile(profile),
    ]


def triable_settings() -> Collection[str]:
    """Those that a rollout may change."""
    return TRIABLE


def start_rollout(actor: Actor, profile: Profile, changes: Mapping[str, Any], percent: int) -> None:
    rollouts.rollout_start(actor, profile, changes, percent)


def follow_profile_save(profile: Profile) -> None:
    rollouts.follow_save(profile)


def forget_profile(profile: Profile) -> None:
    """It is about to be deleted."""
    rollouts.follow_deletion(profile)


def profiles_on_trial(workspace: Workspace) -> list[Profile]:
    return rollouts.profiles_on_trial(workspace)


def follow_preset_edit(workspace: Workspace, name: str) -> None:
    rollouts.follow_preset_edit(workspace, name)


def uses_of_teams(workspace: Workspace) -> dict[str, list[str]]:
    """By a team's name: what relies on it, and so stops it from being deleted."""
    uses = defaultdict(list)
    for rule in rules.rules_left_to_teams(workspace):
        uses[rule.approver.removeprefix(TEAM_PREFIX)].append(f"the rule {rule}")
    chosen = ChosenTeam.objects.filter(team__workspace=workspace).order_by("profile__name")
    for team, profile in chosen.values_list("team__name", "profile__name"):
        uses[team].append(f"the profile “{profile}”")
    for team in workspace.caps.exclude(team=None).values_list("team__name", flat=True):
        uses[team].append("its monthly cap")
    return uses


def follow_team_rename(actor: Actor, old: str, new: str) -> None:
    rules.rules_follow_team_rename(actor, old, new)


def follow_held_tool(tool: ServerTool) -> None:
    """Its held definition was set or cleared."""
    tool_changes.follow_hold(tool)


def held_by(change: Change) -> Iterator[Holding]:
    """What works in the person's name, beyond their tokens and invitations."""
    yield from workflow_runs.workflow_runs_held(change)
    yield from revoking.runs_held(change)
    yield from machines.machines_held(change)
    yield from runner_tokens.runner_tokens_held(change)
    yield from chat.held_in_slack(change)
    yield from schedules.evaluation_schedules_held(change)
    yield from triggers.triggers_held(change)
    yield from automations.secrets_held(change)
    yield from personal_secrets_held(change)
    yield from grants_held(change)


def end_work_of_token(actor: Actor, token: ApiToken) -> None:
    revoking.cancel_runs_of_token(actor, token)
    machines.revoke_machines_of_token(actor, token)


def forget_member(actor: Actor, person: User) -> None:
    editing.forget_chosen_person(actor, person)
    overlays.forget_member(actor, person)


def call_off_pending_work() -> None:
    """After a restore. What the backup shows as about to happen may have happened since."""
    delivery.drop_unsent()
    ending.cancel_runs_in_flight()
    workflow_runs.cancel_those_in_flight()
    schedules.skip_due_schedules()


def export_workspace(workspace: Workspace, most: int | None) -> "Exported":
    from governor.configuration import exporting  # Like all the formats, on first use.

    return exporting.write_workspace(workspace, most)


def export_profile(profile: Profile) -> "Exported":
    from governor.configuration import exporting

    return exporting.write_profile(profile)


def native_format(kind: "Kind") -> "Format":
    from governor.configuration import importing

    return importing.format_for(kind)
