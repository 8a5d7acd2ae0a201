"""Whose a machine's credential is, and where and under which profile its sessions run."""

from django.db.models import F, QuerySet

from agentsettings.common import vault
from governor.runs.models import Machine, Run, Source, Status
from governor.runs.models.runs import first_plan
from governor.runs.selectors import project_elsewhere
from profiles.access.runnable import obstacle_to
from profiles.models import ActiveProfile
from profiles.selectors import default_profile_in


def machine_for(credential: str) -> Machine | None:
    """None if it has been revoked or has lapsed, or its person is gone."""
    machines: QuerySet[Machine] = Machine.objects.usable().select_related("workspace", "user")
    return machines.filter(
        digest=vault.digest(credential),
        user__is_active=True,
        user__membership__content_object=F("workspace"),
    ).first()


def active_profile_on(machine: Machine) -> ActiveProfile:
    """One that its person can no longer run is passed over, as it is at a launch.

    The choice is blank if there is none.
    """
    chosen = ActiveProfile.objects.filter(workspace=machine.workspace_id, person=machine.user_id)
    choice = chosen.select_related("profile", "personal__based_on").first()
    return choice if choice and not obstacle_to(choice.shared, machine.user) else ActiveProfile()


def session_to_be(machine: Machine, project_name: str) -> Run:
    """Unsaved, and with no plan."""
    named = machine.workspace.projects.filter(name=project_name).first()
    project = named or project_elsewhere(machine.workspace)
    active = active_profile_on(machine)
    profile = active.shared or default_profile_in(project)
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
        plan=first_plan(active.personal),
    )
