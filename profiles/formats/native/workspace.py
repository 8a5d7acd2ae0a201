"""What goes into an export in our own format."""

from collections.abc import Iterable, Iterator

from agentsettings.workspaces.models import Workspace
from capabilities.mcps.selectors import servers_of
from capabilities.references import referenced_names
from capabilities.skills.selectors import skills_of
from profiles.choices import RunnableBy
from profiles.formats.native import presets, profiles, servers, skills
from profiles.formats.writing import Exported
from profiles.models import Profile

# Profiles come last, since they refer to the rest.
FORMATS = [presets.FORMAT, skills.FORMAT, servers.FORMAT, profiles.FORMAT]


def write_workspace(workspace: Workspace, own: list[Profile]) -> Exported:
    built_in_default = workspace.profiles.filter(built_in=True, is_workspace_default=True)
    mcps = [server for server in servers_of(workspace) if not servers.is_as_shipped(server)]
    folders = [
        *(profiles.write(profile, default=profile.is_workspace_default) for profile in own),
        *map(profiles.write_built_in_default, built_in_default),
        *(skills.write(skill) for skill in skills_of(workspace) if not skills.is_as_shipped(skill)),
        *map(servers.write, mcps),
        *map(presets.write, workspace.presets.all()),
    ]
    notes = list(_people_left_out(own))
    if secrets := referenced_names([server.config for server in mcps]):
        notes.append(f"Secrets are named, but their values stay here: {', '.join(secrets)}.")
    return Exported(_merged(folders), notes)


def write_profile(profile: Profile) -> Exported:
    base_prompts = profile.workspace.presets.filter(name=profile.base_prompt_preset)
    folders = [profiles.write(profile), *map(presets.write, base_prompts)]
    return Exported(_merged(folders), list(_people_left_out([profile])))


def _merged(folders: Iterable[dict[str, bytes]]) -> dict[str, bytes]:
    return {path: content for folder in folders for path, content in folder.items()}


def _people_left_out(exported: Iterable[Profile]) -> Iterator[str]:
    if limited := [each.slug for each in exported if each.runnable_by != RunnableBy.EVERYONE]:
        yield f"Not carried over: who may run {', '.join(limited)}."
