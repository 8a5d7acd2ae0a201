"""A `Thing` is what one folder of an export says. Its `ThingKind` writes, reads and stores it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, TypeVar

from django.core.exceptions import ValidationError

from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Workspace
from profiles.formats.native.folders import FolderReader, record_of, source_of
from profiles.formats.reading import Kind, Outcome, Source, Status, replaced
from profiles.models import Profile

Row = TypeVar("Row")
Values = dict[str, Any]
Files = dict[str, bytes]
Key = tuple[Kind, str]


@dataclass(frozen=True)
class Thing:
    kind: "ThingKind[Any]"
    name: str
    values: Values
    """Plain JSON, with long texts in place and defaults filled in.

    A key that is absent here was not mentioned by the file, and keeps the value that it has.
    """
    folder: FolderReader = field(compare=False, repr=False)
    note: str = field(default="Applied from files", compare=False)
    """For the version of a profile that saving it makes."""
    row: Any = field(default=None, compare=False, repr=False)
    """What it was read from, unless that was a file."""

    @property
    def key(self) -> Key:
        return self.kind.name, self.name

    @property
    def path(self) -> str:
        return self.folder.source.file.path

    @property
    def is_as_new(self) -> bool:
        """Whether it says only what every new workspace has."""
        return self.kind.is_as_new(self.values)

    def differences(self, present: "Thing") -> list[str]:
        return [key for key, value in self.values.items() if present.values.get(key) != value]

    def matches(self, present: "Thing") -> bool:
        return not self.differences(present)

    def secrets(self, workspace: Workspace) -> list[str]:
        """Those that saving it needs, and the workspace lacks."""
        needed = self.kind.secrets_needed(workspace, self.values)
        known = set(workspace.secrets.filter(name__in=needed).values_list("name", flat=True))
        return [name for name in needed if name not in known]


class ThingKind(ABC, Generic[Row]):
    """Its methods that write raise `ValidationError` or a `Refusal`, and return notes."""

    name: ClassVar[Kind]
    properties: ClassVar[Mapping[str, Any]]
    """The JSON schema of each key in its document. Saving checks what these do not."""
    required: ClassVar[tuple[str, ...]] = ("name",)
    can_be_deleted: ClassVar[bool] = True

    @abstractmethod
    def rows(self, workspace: Workspace) -> Mapping[str, Row]:
        """What an export holds, by name. It leaves out what ships and is unchanged."""

    @abstractmethod
    def write(self, row: Row) -> Files: ...

    @abstractmethod
    def values_in(self, folder: FolderReader) -> Values:
        """Makes no query."""

    @abstractmethod
    def save(self, actor: Actor, thing: Thing) -> list[str]:
        """Makes what is stored equal the file."""

    @abstractmethod
    def delete(self, actor: Actor, thing: Thing) -> list[str]:
        """What ships with the product goes back to how it ships."""

    def prepare(self, actor: Actor, thing: Thing) -> None:
        """Called for every thing before any is saved, since some refer to each other."""

    def name_in(self, values: Values) -> str:
        return str(values["name"])

    def is_as_new(self, values: Values) -> bool:
        return False

    def secrets_needed(self, workspace: Workspace, values: Values) -> list[str]:
        return []

    def read(self, source: Source) -> Thing:
        return self.thing_in(FolderReader(source, record_of(self.properties, *self.required)))

    def thing_in(self, folder: FolderReader) -> Thing:
        values = self.values_in(folder)
        return Thing(self, self.name_in(values), values, folder)

    def row_for(self, workspace: Workspace, thing: Thing) -> Row | None:
        """An import asks this for each file, so a kind that may have many rows reads only one."""
        return self.rows(workspace).get(thing.name)

    def as_stored(self, workspace: Workspace, thing: Thing) -> Thing | None:
        row = self.row_for(workspace, thing)
        return None if row is None else self.as_thing(row)

    def as_thing(self, row: Row, written: Files | None = None) -> Thing:
        return replace(self.read(source_of(self.name, written or self.write(row))), row=row)

    def refers_to(self, values: Values) -> list[Key]:
        """What the preview of an import saves first."""
        named = {Kind.PROJECT: values.get("project"), Kind.PROFILE: values.get("profile")}
        named[Kind.WORKFLOW] = values.get("workflow")
        return [(kind, name) for kind, name in named.items() if name]

    def save_imported(self, actor: Actor, thing: Thing) -> Outcome:
        """For the kinds that `profiles/formats/native/` does not import in a way of its own."""
        before = self.as_stored(actor.workspace, thing)
        if before and thing.matches(before):
            return Status.UNCHANGED, []
        if before and thing.is_as_new:
            return Status.UNCHANGED, [
                "The file is as in a new workspace, so this one keeps its own."
            ]
        notes = self.save(actor, thing)
        if before is None:
            return Status.CREATED, notes
        after = self.as_stored(actor.workspace, thing) or thing
        status, changes = replaced(after.differences(before))
        return status, changes + notes


def profile_with(actor: Actor, slug: str) -> Profile:
    if profile := actor.workspace.profiles.filter(slug=slug).first():
        return profile
    raise ValidationError({"profile": f"There is no profile “{slug}”."})
