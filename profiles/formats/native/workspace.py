"""The order in which our own format is imported, and what goes into one profile's export."""

from collections.abc import Iterable, Iterator

from agentsettings.workspaces import above
from agentsettings.workspaces.models import Workspace
from capabilities.skills.selectors import skills_scoped_to
from profiles.choices import RunnableBy
from profiles.formats.native import library, profiles, rules, servers, skills, teams
from profiles.formats.notes import naming
from profiles.formats.reading import Kind
from profiles.formats.writing import Exported, shared_rules_left_out
from profiles.models import Profile
from profiles.policy.rules.rule import TEAM_PREFIX
from profiles.selectors import chosen_team_names

_above = above.contents.native_format
# Each comes after what it refers to.
FORMATS = [
    library.PRESETS,
    library.MODELS,
    teams.FORMAT,
    servers.FORMAT,
    *map(_above, [Kind.SCRIPT, Kind.PROJECT]),
    skills.BEFORE_PROFILES,
    profiles.FORMAT,
    skills.FORMAT,
    rules.FORMAT,
    *map(_above, [Kind.OVERLAY, Kind.CASE, Kind.WORKFLOW]),
    *map(_above, [Kind.SCHEDULE, Kind.AUTOMATION, Kind.EVALUATION]),
    *map(_above, [Kind.CAP, Kind.CHANNEL, Kind.WORKSPACE]),
]


def write_profile(profile: Profile) -> Exported:
    workspace, models = profile.workspace, [profile.fixed_model, *profile.candidate_models]
    base_prompts = workspace.presets.filter(name=profile.base_prompt_preset)
    entries = workspace.catalog.filter(agent=profile.default_agent, model_id__in=models)
    asked = [rule.approver.partition(TEAM_PREFIX)[2] for rule in profile.rules.all()]
    folders = [
        profiles.write(profile),
        *map(teams.write, workspace.teams.filter(name__in=[*chosen_team_names(profile), *asked])),
        *map(library.write_preset, base_prompts),
        *map(library.write_model, entries),
    ]
    notes = [*people_left_out([profile]), *_projects_left_out(workspace)]
    notes += shared_rules_left_out(profile)
    notes += naming("Not carried over, though only for it", skills_scoped_to(profile=profile))
    if not profile.autonomy_level or workspace.autonomy_overrides:
        notes.append(
            f"Not carried over: this workspace's autonomy, {library.describe_autonomy(workspace)}. "
            "A copy follows the workspace that imports it, and may be allowed more."
        )
    if not profile.capability_allowlist:
        notes.append("Its allowlist is empty, so a copy gets the grants of the default there.")
    return Exported(_merged(folders), notes)


def _merged(folders: Iterable[dict[str, bytes]]) -> dict[str, bytes]:
    return {path: content for folder in folders for path, content in folder.items()}


def people_left_out(exported: Iterable[Profile]) -> Iterator[str]:
    if limited := [each.slug for each in exported if each.runnable_by != RunnableBy.EVERYONE]:
        yield f"Not carried over: the people who may run {', '.join(limited)}."


def _projects_left_out(workspace: Workspace) -> Iterator[str]:
    held = (p.name for p in workspace.projects.all() if p.autonomy_level or p.autonomy_overrides)
    return naming("Not carried over: the autonomy of these projects", held)
