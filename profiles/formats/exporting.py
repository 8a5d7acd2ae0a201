"""Exporting profiles. No format holds a secret or a local connection."""

from collections.abc import Callable

from django.core.exceptions import ValidationError

from agentsettings.common.errors import explain
from agentsettings.workspaces import above
from agentsettings.workspaces.access import Actor, Right
from profiles.formats import llms, supi
from profiles.formats.agents import writer as subagents
from profiles.formats.tauritavern import writer as tauritavern
from profiles.formats.writing import Exported
from profiles.models import Profile

NATIVE = "native"
LABELS = {
    NATIVE: "Agent Settings",
    "claude-agent": "Claude Code subagent",
    "llms": "llms.py",
    "tauritavern": "TauriTavern",
    "supi": "supi",
}
WRITERS: dict[str, Callable[[Profile], Exported]] = {
    NATIVE: above.contents.export_profile,
    "claude-agent": subagents.write,
    "llms": llms.write,
    "tauritavern": tauritavern.write,
    "supi": supi.write,
}


def export(
    actor: Actor, format_: str, profile: Profile | None = None, *, most: int | None = None
) -> Exported:
    """With no profile, as much of the workspace as the format holds, up to `most` profiles."""
    actor.require(Right.MANAGE)
    if format_ not in WRITERS:
        raise ValidationError({"format": f"Choose one of {', '.join(WRITERS)}."})
    if profile:
        return WRITERS[format_](profile)
    if format_ == NATIVE:
        whole: Exported = above.contents.export_workspace(actor.workspace, most)
        return whole
    profiles = list(actor.workspace.profiles.filter(built_in=False)[:most])
    return _each_profile(profiles, WRITERS[format_])


def _each_profile(profiles: list[Profile], write: Callable[[Profile], Exported]) -> Exported:
    files: dict[str, bytes] = {}
    notes = []
    for profile in profiles:
        try:
            exported = write(profile)
            # Profiles that came in one card are written to it together.
            if taken := [p for p, data in exported.files.items() if files.get(p, data) != data]:
                raise ValidationError(f"Another profile is written to {min(taken)}.")
        except ValidationError as error:
            notes.append(f"{profile.slug}: It is not exported. {explain(error)}")
        else:
            files |= exported.files
            notes += [f"{profile.slug}: {note}" for note in exported.notes]
    return Exported(files, notes)
