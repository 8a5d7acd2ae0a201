"""Telling which things were changed in another way than by their files, such as in the browser.

An export's lock file has each thing's fingerprint, and the server remembers each as `apply` left
it. A thing that has neither fingerprint now was changed by somebody whom the files do not know of.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Model, Q

from agentsettings.common.configuration import LOCK_FILE
from agentsettings.common.validation import parse_json, require_schema
from agentsettings.workspaces.models import Workspace
from agentsettings.workspaces.models.audit import NOTABLE
from governor.configuration.things import Key, Thing
from governor.learning.models import GoldenAction
from profiles.formats.reading import Kind
from profiles.formats.sources import SourceFile
from profiles.models import AppliedFiles

LOCK_SCHEMA = {"type": "object", "additionalProperties": {"type": "string"}}
ABSENT = ""
WRITES = ("created", "added", "saved", "updated", "deleted", "removed", "enabled", "disabled")


def write_lock(things: Iterable[Thing]) -> dict[str, bytes]:
    """It depends on the things alone, so exporting twice gives the same bytes."""
    lock = {_label(thing.key): _fingerprint(thing) for thing in things}
    return {LOCK_FILE: f"{json.dumps(lock, indent=2, sort_keys=True)}\n".encode()}


def read_lock(file: SourceFile) -> dict[str, str]:
    try:
        lock: dict[str, str] = parse_json(file.text())
        require_schema(lock, LOCK_SCHEMA)
    except ValidationError as error:
        advice = "It is not for editing. Take it from git, or export again."
        raise ValidationError(f"{error.messages[0]} {advice}") from None
    return lock


@dataclass
class History:
    """As it stands when this is made, which must be before anything is saved."""

    workspace: Workspace
    exported: Mapping[str, str] | None
    """The files' lock, if they have one."""

    def __post_init__(self) -> None:
        row = AppliedFiles.objects.filter(workspace=self.workspace).first()
        self.applied: dict[str, list[str]] = row.things if row else {}
        self.export = _digest(self.exported)
        events = self.workspace.audit_events
        self.earlier_events = events.filter(
            pk__lte=events.values_list("pk", flat=True).first() or 0
        )

    def conflict(self, key: Key, present: Thing | None, *, is_pruned: bool) -> str:
        """Why the files must not replace what is there now. Empty if they may."""
        label, now = _label(key), _fingerprint(present)
        exported = (self.exported or {}).get(label, ABSENT)
        is_blank = present is None or present.is_as_new
        what = "changed" if present else "deleted or reset"
        if label in self.applied:
            applied, export = self.applied[label]
            is_same_export = export == self.export
            if now == applied and (is_same_export or not is_pruned):
                return ""
            # With the same export, the apply came later, and going back to it is a change too.
            if now == exported and self.exported is not None and not is_same_export:
                return ""
            if now == applied:
                return "It was applied from other files, and these have never held it."
            return f"It was {what if applied else 'made'} since it was last applied."
        if now == exported or (is_blank and not (exported and self._was_edited(key, present))):
            return ""
        if self.exported is None:
            return f"It was never applied, and with no {LOCK_FILE} it may be newer than the files."
        return f"It was {what if exported else 'made or changed'} since the files were exported."

    def remember(self, present: Mapping[Key, Thing], covered: Iterable[Key]) -> None:
        """`covered` are the things that the files speak for. It needs the workspace's lock."""
        is_here = set(map(_label, present))
        gone = {label: [ABSENT, self.export] for label in self.applied if label not in is_here}
        known = {_label(key): [_fingerprint(present.get(key)), self.export] for key in covered}
        if (things := self.applied | gone | known) != self.applied:
            AppliedFiles.objects.update_or_create(
                workspace=self.workspace, defaults={"things": things}
            )

    def _was_edited(self, key: Key, present: Thing | None) -> bool:
        """Files from another workspace differ from a new one's, though nobody changed it here."""
        kind, name = key
        actions = [f"{kind}.{verb}" for verb in (["updated"] if present else WRITES)]
        owner, _, rest = name.partition("/")
        about = Q(target=rest if kind is Kind.MODEL else name)
        if kind is Kind.CAP:
            scope, _, subject = name.partition("-")
            about = Q(target=f"{scope} {subject or self.workspace}")
        elif kind in (Kind.OVERLAY, Kind.CASE, Kind.EVALUATION):
            actions = [f"{kind}.deleted" if rest else GoldenAction.SCHEDULED]
            about = Q(profile_id__in=self.workspace.profiles.filter(slug=owner).values("pk"))
        elif kind is Kind.WORKSPACE and present:
            actions.append(sign_in := "sign_in.required")
            about = Q(action=sign_in) | Q(detail__after__has_any_keys=list(present.values))
        return self.earlier_events.filter(NOTABLE, about, action__in=actions).exists()


def _label(key: Key) -> str:
    return " ".join(key)


def _fingerprint(thing: Thing | None) -> str:
    """It leaves out defaults, so that a release which adds a field does not change it."""
    if thing is None:
        return ABSENT
    fields = thing.row._meta.fields if isinstance(thing.row, Model) else ()
    defaults = [(each.name, each.get_default()) for each in fields if each.name in thing.values]
    defaults.append(("files", {}))  # A skill's, which are no field.
    return _digest(
        {k: _without_nulls(v) for k, v in thing.values.items() if (k, v) not in defaults}
    )


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _digest(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]
