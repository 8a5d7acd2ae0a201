"""The folder for a rule that no exported profile holds."""

from profiles.formats.native import folders
from profiles.formats.native.folders import FolderWriter
from profiles.formats.reading import Kind
from profiles.formats.rules import draft_of
from profiles.models import StoredRule
from profiles.models.rules import TERMS


def write(rule: StoredRule) -> dict[str, bytes]:
    return FolderWriter(Kind.RULE, rule.name).finish(rule.as_json())


FORMAT = folders.format_of(
    Kind.RULE,
    lambda folder, into: draft_of(into.actor, folder.document),
    {name: {} for name in (*TERMS, "project", "profile")},  # Saving checks their values.
    "name",
)
