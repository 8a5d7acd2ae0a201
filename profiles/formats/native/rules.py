"""The folder for a rule that no exported profile holds."""

from typing import Any

from profiles.formats.native import folders
from profiles.formats.native.folders import BOOLEAN, FolderReader, FolderWriter
from profiles.formats.reading import Destination, Draft, Kind, Skipped
from profiles.formats.rules import draft_of
from profiles.models import StoredRule
from profiles.models.rules import TERMS

FIELDS: dict[str, Any] = {  # Saving checks a rule's values.
    **{name: {} for name in (*TERMS, "project", "profile")},
    "deleted": BOOLEAN,
}


def write(rule: StoredRule) -> dict[str, bytes]:
    return FolderWriter(Kind.RULE, rule.name).finish(rule.as_json())


def write_deleted(name: str) -> dict[str, bytes]:
    """A starter rule. Without this, a new workspace would keep its own."""
    return FolderWriter(Kind.RULE, name).finish({"name": name, "deleted": True})


def _read(folder: FolderReader, into: Destination) -> Draft:
    if folder.document.pop("deleted", False):
        raise Skipped("An import deletes no starter rule. Use apply for that.")
    return draft_of(into.actor, folder.document)


FORMAT = folders.format_of(Kind.RULE, _read, FIELDS, "name")
