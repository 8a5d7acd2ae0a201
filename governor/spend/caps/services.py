from decimal import Decimal

from django.core.exceptions import ValidationError

from agentsettings.common.errors import NotFound
from agentsettings.common.validation import require_storable, validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, members_of, writing
from agentsettings.workspaces.models import Project, Team, User
from governor.runs.models import Cap, CapNotice, CapScope
from governor.runs.usage.caps import standing_of, tell_of


class CapAction(audit.Action):
    CREATED = "cap.created", "set a monthly cap on"
    UPDATED = "cap.updated", "changed the monthly cap on"
    DELETED = "cap.deleted", "deleted the monthly cap on"


def get_cap(actor: Actor, cap_id: int) -> Cap:
    if cap := Cap.objects.visible_to(actor).filter(pk=cap_id).first():
        return cap
    raise NotFound("There is no such cap.")


def cap_create(actor: Actor, *, scope: str, name: str | None = None, monthly_usd: Decimal) -> Cap:
    """What has been spent this month counts against it already."""
    with writing(actor, Right.MANAGE):
        subject = _subject(actor, scope, name)
        if taken := actor.workspace.caps.filter(scope=scope, **subject).first():
            problem = f"The {taken} has a cap already. Change that one."
            raise ValidationError({"name" if subject else "scope": problem})
        cap = Cap(workspace=actor.workspace, scope=scope, monthly_usd=monthly_usd, **subject)
        validate(cap)
        cap.save()
        audit.record(actor, CapAction.CREATED, cap, _amount(cap))
        tell_of(actor.workspace, standing_of(cap))
    return cap


def cap_update(actor: Actor, cap_id: int, *, monthly_usd: Decimal) -> Cap:
    with writing(actor, Right.MANAGE):
        cap = get_cap(actor, cap_id)
        before, cap.monthly_usd = _amount(cap), monthly_usd
        validate(cap)
        if changed := audit.changes(before, _amount(cap)):
            cap.save()
            audit.record(actor, CapAction.UPDATED, cap, changed)
            tell_of(actor.workspace, standing_of(cap))
    return cap


def cap_delete(actor: Actor, cap_id: int) -> None:
    with writing(actor, Right.MANAGE):
        _delete(actor, get_cap(actor, cap_id))


def cap_delete_with(actor: Actor, project: Project) -> None:
    """The project is about to be deleted."""
    if cap := actor.workspace.caps.filter(project=project).first():
        _delete(actor, cap)


def _delete(actor: Actor, cap: Cap) -> None:
    audit.record(actor, CapAction.DELETED, cap, _amount(cap))
    by, key = cap.account
    CapNotice.objects.filter(workspace=actor.workspace, by=by, key=key).delete()
    cap.delete()


def _subject(actor: Actor, scope: str, name: str | None) -> dict[str, Project | Team | User]:
    workspace = actor.workspace
    require_storable({"name": name})
    found: Project | Team | User | None
    match scope:
        case CapScope.WORKSPACE if name in (None, "", workspace.slug, workspace.name):
            return {}
        case CapScope.WORKSPACE:
            raise ValidationError({"name": "Leave this out for the workspace's own cap."})
        case _ if not name:
            raise ValidationError({"name": f"Say which {scope} the cap is for."})
        case CapScope.TEAM:
            found = workspace.teams.filter(name=name).first()
        case CapScope.PROJECT:
            found = workspace.projects.filter(name=name).first()
        case _:
            found = members_of(workspace).filter(email__iexact=name).first()
    if found is None:
        raise ValidationError({"name": f"This workspace has no {scope} “{name}”."})
    return {scope: found}


def _amount(cap: Cap) -> dict[str, float]:
    return {"monthly_usd": float(cap.monthly_usd)}
