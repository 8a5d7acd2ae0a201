"""Whose a machine's credential is, and where and under which profile its sessions run."""

from typing import cast

from django.db.models import F, QuerySet

from agentsettings.common import vault
from governor.protocol.plan import Plan
from governor.runs.models import Machine, Run, Source, Status
from governor.runs.selectors import project_elsewhere
from profiles.access.runnable import launchable_by
from profiles.models import ActiveProfile, Profile
from profiles.selectors import default_profile_in


def machine_for(credential: str) -> Machine | None:
    """None if it has been revoked or has lapsed, or its person is gone."""
    machines: QuerySet[Machine] = Machine.objects.usable().select_related("workspace", "user")
    return machines.filter(
        digest=vault.digest(credential),
        user__is_active=True,
        user__membership__content_object=F("workspace"),
    ).first()


def active_profile_on(machine: Machine) -> Profile | None:
    """One that its person can no longer run is passed over, as it is at a launch."""
    chosen = ActiveProfile.objects.filter(workspace=machine.workspace_id, person=machine.user_id)
    if profile_id := next(iter(chosen.values_list("profile", flat=True)), None):
        return machine.workspace.profiles.filter(launchable_by(machine.user), pk=profile_id).first()
    return None


def session_to_be(machine: Machine, project_name: str) -> Run:
    """Unsaved, and with no plan."""
    named = machine.workspace.projects.filter(name=project_name).first()
    project = named or project_elsewhere(machine.workspace)
    profile = active_profile_on(machine) or default_profile_in(project)
    return Run(
        workspace=machine.workspace,
        person=machine.user,
        machine=machine,
        project=project,
        profile=profile,
        profile_version=profile.version if profile else None,
        source=Source.SESSION,
        interactive=True,
        status=Status.RUNNING,
        plan=cast(Plan, {}),
    )
