"""What goes into an export in our own format."""

from collections.abc import Iterable, Iterator

from agentsettings.workspaces.models import Workspace
from capabilities.mcps.selectors import servers_of
from capabilities.secrets.references import referenced_names
from capabilities.skills.services import skills_of
from profiles.choices import RunnableBy
from profiles.formats.native import library, profiles, rules, servers, teams
from profiles.formats.notes import naming
from profiles.formats.writing import Exported, shared_rules_left_out
from profiles.models import Profile
from profiles.models.rules import Origin
from profiles.policy.rules.rule import TEAM_PREFIX
from profiles.rules.services import rules_of
from profiles.selectors import chosen_team_names

# Profiles come after what they refer to.
FORMATS = [
    library.PRESETS,
    library.MODELS,
    library.SKILLS,
    teams.FORMAT,
    servers.FORMAT,
    profiles.FORMAT,
    rules.FORMAT,
    library.AUTONOMY,
]


def write_workspace(workspace: Workspace, own: list[Profile]) -> Exported:
    built_in_default = workspace.profiles.filter(built_in=True, is_workspace_default=True)
    mcps = [server for server in servers_of(workspace) if not servers.is_as_shipped(server)]
    skills = [skill for skill in skills_of(workspace) if not library.is_shipped_skill(skill)]
    not_a_profiles = rules_of(workspace).exclude(profile__built_in=False)
    folders = [
        *(profiles.write(profile, default=profile.is_workspace_default) for profile in own),
        *map(profiles.write_built_in_default, built_in_default),
        *map(rules.write, not_a_profiles.exclude(origin=Origin.STARTER)),
        *map(library.write_skill, skills),
        *map(servers.write, mcps),
        *map(library.write_preset, workspace.presets.all()),
        *map(library.write_model, workspace.catalog.all()),
        *map(teams.write, workspace.teams.all()),
    ]
    notes = [*_people_left_out(own), *_projects_left_out(workspace), *_rest_left_out(workspace)]
    with_profiles = workspace.projects.exclude(profile=None).values_list("name", flat=True)
    notes += naming("Not carried over: the choice of profile for these projects", with_profiles)
    if (hours := workspace.offline_hours) != Workspace().offline_hours:
        notes.append(f"Not carried over: this workspace's offline hours, {hours}.")
    if library.has_default_autonomy(workspace):
        notes.append(
            f"The workspace's autonomy is {library.describe_autonomy(workspace)}, as in a new "
            "workspace, so it is left out. The workspace that imports this keeps its own."
        )
    else:
        folders.append(library.write_autonomy(workspace))
    if secrets := referenced_names([server.config for server in mcps]):
        notes.append(f"Secrets are named, but their values stay here: {', '.join(secrets)}.")
    return Exported(_merged(folders), notes)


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
    notes = [*_people_left_out([profile]), *_projects_left_out(workspace)]
    notes += shared_rules_left_out(profile)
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


def _people_left_out(exported: Iterable[Profile]) -> Iterator[str]:
    if limited := [each.slug for each in exported if each.runnable_by != RunnableBy.EVERYONE]:
        yield f"Not carried over: the people who may run {', '.join(limited)}."


def _projects_left_out(workspace: Workspace) -> Iterator[str]:
    held = (p.name for p in workspace.projects.all() if p.autonomy_level or p.autonomy_overrides)
    return naming("Not carried over: the autonomy of these projects", held)


def _rest_left_out(workspace: Workspace) -> Iterator[str]:
    rest = {
        "scripts": workspace.scripts.all(),
        "memories": workspace.memories.all(),
        "the people in teams": workspace.teams.filter(places__isnull=False),
        "overlays": workspace.profiles.filter(overlays__isnull=False),
    }
    return naming("Only a backup holds", (name for name, rows in rest.items() if rows.exists()))
