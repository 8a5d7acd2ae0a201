"""Keeping a profile's cases."""

from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.errors import Conflict, NotFound
from agentsettings.text import one_line
from agentsettings.validation import require_schema, require_storable, validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.services.projects import project_named
from governor.learning.golden.checks import SCHEMA, TOOL_CHECKS, has_a_check
from governor.learning.golden.models import Case, GoldenAction
from governor.learning.golden.tool_names import ToolNames
from governor.runs.launching import MAX_PROMPT_LENGTH
from profiles.models import Profile

MAX_CASES = 200


def get_case(profile: Profile, case_id: int) -> Case:
    if case := profile.cases.filter(pk=case_id).first():
        return case
    raise NotFound(f"“{profile}” has no case {case_id}.")


def case_save(actor: Actor, case: Case, tools: ToolNames | None = None, **values: Any) -> bool:
    """Creates or updates it. False if there was nothing to change. An import shares its `tools`."""
    require_storable(values)
    with writing(actor, Right.MANAGE):
        if case.pk:  # Saving it as it was read would undo an edit, or a deletion, made since.
            get_case(case.profile, case.pk)
            case.refresh_from_db()
        if "project" in values:
            values["project"] = project_named(actor, values["project"])
        if "name" in values:
            values["name"] = one_line(values["name"])
        if "checks" in values:
            values["checks"] = _with_dotted_names(
                values["checks"], tools or ToolNames(actor.workspace.pk)
            )
        changed = [name for name, value in values.items() if getattr(case, name) != value]
        if case.pk and not changed:
            return False
        for name in changed:
            setattr(case, name, values[name])
        _require_acceptable(case)
        case.save()
        detail = {"fields": changed}
        audit.record(actor, GoldenAction.CASE_SAVED, case, detail, profile_id=case.profile_id)
    return True


def case_delete(actor: Actor, case: Case) -> None:
    with writing(actor, Right.MANAGE):
        audit.record(actor, GoldenAction.CASE_DELETED, case, profile_id=case.profile_id)
        case.delete()


def _with_dotted_names(checks: dict[str, Any], tools: ToolNames) -> dict[str, Any]:
    require_schema(checks, SCHEMA)
    return checks | {
        check: [tools.dotted(name, field=check) for name in checks[check]]
        for check in TOOL_CHECKS
        if check in checks
    }


def _require_acceptable(case: Case) -> None:
    others = case.profile.cases.exclude(pk=case.pk)
    if others.count() >= MAX_CASES:
        raise Conflict(f"A golden set holds at most {MAX_CASES} cases.")
    if others.filter(name=case.name).exists():
        raise ValidationError({"name": f"There is already a case “{case.name}”."})
    for name in ("prompt", "rubric"):
        if len(getattr(case, name)) > MAX_PROMPT_LENGTH // 2:
            raise ValidationError({name: f"The limit is {MAX_PROMPT_LENGTH // 2:,} characters."})
    validate(case)
    if not has_a_check(case.checks):
        raise ValidationError("Give the case at least one check.")
