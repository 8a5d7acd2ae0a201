"""An export in our own format: the files, their schemas, and notes on what they cannot hold."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from django.core.exceptions import ValidationError

from agentsettings.workspaces.models import AuditStream, Workspace
from capabilities.secrets.references import referenced_names
from governor.configuration.fingerprints import write_lock
from governor.configuration.kinds import KINDS
from governor.configuration.schemas import schema_files
from governor.configuration.stored.servers import Servers
from governor.configuration.stored.workspace import address_secret
from governor.runs.models import CapScope
from governor.triggers.models import SlackApp
from profiles.formats.native import workspace as native
from profiles.formats.notes import naming
from profiles.formats.reading import Kind
from profiles.formats.writing import Exported
from profiles.models import Profile


def write_workspace(workspace: Workspace, most: int | None = None) -> Exported:
    """`most` limits the profiles, for a preview."""
    files, things = schema_files(KINDS), []
    for kind in KINDS:
        rows = kind.rows(workspace).values()
        for row in islice(rows, most if kind.name is Kind.PROFILE else None):
            files |= (folder := kind.write(row))
            with suppress(ValidationError):  # It is exported all the same, for someone to mend.
                things.append(kind.as_thing(row, folder))
    return Exported(files | write_lock(things), list(_notes(workspace)))


def write_profile(profile: Profile) -> Exported:
    exported = native.write_profile(profile)
    used = [kind for kind in KINDS if any(p.startswith(f"{kind.name}s/") for p in exported.files)]
    return Exported(exported.files | schema_files(used), exported.notes)


def _notes(workspace: Workspace) -> Iterator[str]:
    yield from native.people_left_out(workspace.profiles.only("slug", "runnable_by", "workspace"))
    configs = [server.config for server in Servers().rows(workspace).values()]
    yield from naming("Secrets are named, but their values stay here", referenced_names(configs))
    yield from naming(
        "Elsewhere, channels take their addresses from these secrets",
        (address_secret(channel.name) for channel in workspace.channels.all()),
    )
    rest = {
        "memories": workspace.memories.all(),
        "the people in teams": workspace.teams.filter(places__isnull=False),
        "people's overlays": workspace.profiles.filter(overlays__person__isnull=False),
        "personal profiles": workspace.profiles.filter(personal_profiles__isnull=False),
        "people's caps": workspace.caps.filter(scope=CapScope.PERSON),
        "open domains": workspace.open_domains.all(),
        "the deploy secret": Workspace.objects.filter(pk=workspace.pk).exclude(deploy_secret=""),
        "the audit stream": AuditStream.objects.filter(workspace=workspace),
        "the Slack app": SlackApp.objects.filter(workspace=workspace),
    }
    yield from naming("Only a backup holds", (name for name, rows in rest.items() if rows.exists()))
