from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.errors import NotFound
from agentsettings.common.text import unix_newlines
from agentsettings.common.validation import require_storable, validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from capabilities.models import Script


class ScriptAction(audit.Action):
    CREATED = "script.created", "created script"
    UPDATED = "script.updated", "updated script"
    DELETED = "script.deleted", "deleted script"


def require_trust(actor: Actor) -> None:
    actor.require_host_trust("a script runs on the server's host")


def script_named(actor: Actor, name: str) -> Script:
    if script := actor.workspace.scripts.filter(name=name.lower()).first():
        return script
    raise NotFound(f"There is no script “{name}”.")


def script_create(actor: Actor, *, name: str, **values: Any) -> Script:
    with writing(actor, Right.MANAGE):
        require_trust(actor)
        require_storable({"name": name})
        script = Script(workspace=actor.workspace, name=name.strip().lower())
        if actor.workspace.scripts.filter(name=script.name).exists():
            raise ValidationError({"name": f"There is already a script “{script}”."})
        changed = audit.assign(script, _runnable(values))
        validate(script)
        script.save()
        audit.record(actor, ScriptAction.CREATED, script, changed)
    return script


def script_update(actor: Actor, name: str, **values: Any) -> Script:
    with writing(actor, Right.MANAGE):
        script = script_named(actor, name)
        require_trust(actor)
        if changed := audit.assign(script, _runnable(values)):
            validate(script)
            script.save()
            audit.record(actor, ScriptAction.UPDATED, script, changed)
    return script


def script_delete(actor: Actor, name: str) -> None:
    with writing(actor, Right.MANAGE):
        script = script_named(actor, name)
        audit.record(actor, ScriptAction.DELETED, script)
        script.delete()


def _runnable(values: dict[str, Any]) -> dict[str, Any]:
    """Tidies the body: a shell fails on carriage returns, and a #! line must come first."""
    if "body" not in values:
        return values
    return values | {"body": unix_newlines(values["body"]).lstrip("\ufeff \t\n")}
