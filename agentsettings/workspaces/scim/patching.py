"""Applying a PATCH. scim2-models does it, apart from two things that providers rely on."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import scim2_models as scim

from agentsettings.workspaces.scim.resources import Group, User

ONE_MEMBER = re.compile(r'members\[value eq "([\w-]+)"\]', re.IGNORECASE)


def spelt_out(body: dict[str, Any]) -> dict[str, Any]:
    sent = {key.lower(): value for key, value in body.items()}
    if isinstance(sent.get("operations"), list):
        sent["operations"] = [part for each in sent["operations"] for part in _with_paths(each)]
    return sent


def patch(resource: User | Group, sent: dict[str, Any]) -> None:
    kind: Any = scim.PatchOp[type(resource)]  # type: ignore[misc]
    request = kind.model_validate(sent, scim_ctx=scim.Context.RESOURCE_PATCH_REQUEST)
    for are_removals, run in groupby(request.operations, lambda each: bool(_members_removed(each))):
        if are_removals and isinstance(resource, Group):
            # The library would compare each id with each member, while the workspace is locked.
            gone = {member for each in run for member in _members_removed(each)}
            resource.members = [each for each in resource.members or () if each.value not in gone]
        else:
            request.model_copy(update={"operations": list(run)}).patch(resource)


def _with_paths(operation: Any) -> Iterator[Any]:
    """Entra may use a path, such as `emails[type eq "work"].value`, as a key of the value."""
    value = operation.get("value") if isinstance(operation, dict) else None
    if not isinstance(value, dict) or "path" in map(str.lower, operation):
        yield operation
        return
    paths = {key: each for key, each in value.items() if key.lower().startswith("emails[")}
    rest = {key: each for key, each in value.items() if key not in paths}
    if rest or not paths:
        yield operation | {"value": rest}
    for path, each in paths.items():
        yield operation | {"path": path, "value": each}


def _members_removed(operation: Any) -> list[str]:
    """Okta names a member in the path. Entra lists them, each with a `$ref` that may be null."""
    path, value = str(operation.path), operation.value
    if operation.op != "remove":
        return []
    if named := ONE_MEMBER.fullmatch(path):
        return [named[1]]
    listed = value if isinstance(value, list) else [value]
    if path.lower() == "members" and all(isinstance(m, dict) and "value" in m for m in listed):
        return [str(member["value"]) for member in listed]
    return []
