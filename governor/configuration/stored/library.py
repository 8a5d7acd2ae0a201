"""What profiles choose from: prompt presets, skills, scripts and models."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal

from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Workspace
from capabilities.models import Script, Skill
from capabilities.scripts import services as scripts
from capabilities.skills import services as skills
from governor.configuration.things import Files, Thing, ThingKind, Values
from profiles.catalog import Catalog
from profiles.formats.native import library
from profiles.formats.native import skills as skill_folders
from profiles.formats.native.folders import BOOLEAN, STRING, TEXT, FolderReader, FolderWriter
from profiles.formats.reading import Kind
from profiles.models import CatalogEntry, PromptPreset
from profiles.services.library import (
    model_add,
    model_delete,
    model_update,
    preset_delete,
    preset_put,
)


class Presets(ThingKind[PromptPreset]):
    name = Kind.PRESET
    properties = library.PRESET_FIELDS
    required = ("name", "text")

    def rows(self, workspace: Workspace) -> Mapping[str, PromptPreset]:
        return {preset.name: preset for preset in workspace.presets.all()}

    def write(self, row: PromptPreset) -> Files:
        return library.write_preset(row)

    def values_in(self, folder: FolderReader) -> Values:
        return library.preset_in(folder)

    def save(self, actor: Actor, thing: Thing) -> list[str]:
        preset_put(actor, **thing.values)
        return []

    def delete(self, actor: Actor, thing: Thing) -> list[str]:
        preset_delete(actor, actor.workspace.presets.get(name=thing.name).pk)
        return []


class Skills(ThingKind[Skill]):
    name = Kind.SKILL
    properties = skill_folders.FIELDS
    required = tuple(skill_folders.FIRST_FIELDS)

    def rows(self, workspace: Workspace) -> Mapping[str, Skill]:
        held = skills.skills_of(workspace).prefetch_related(*skills.SCOPES)
        return {skill.name: skill for skill in held if not skill_folders.is_as_shipped(skill)}

    def write(self, row: Skill) -> Files:
        return skill_folders.write(row)

    def values_in(self, folder: FolderReader) -> Values:
        values = skill_folders.values_in(folder) | {"name": folder.document["name"].strip()}
        if (uploads := skill_folders.uploads_in(folder)) is not None:
            values["files"] = {path: each.as_file(path).summary for path, each in uploads.items()}
        return values

    def as_thing(self, row: Skill, written: Files | None = None) -> Thing:
        """Its files' hashes are stored, so a plan need not read their contents."""
        thing = super().as_thing(row, skill_folders.write(row, with_files=False))
        files = {file.path: file.summary for file in row.files.all()}
        return replace(thing, values=thing.values | {"files": files})

    def save(self, actor: Actor, thing: Thing) -> list[str]:
        values = {key: value for key, value in thing.values.items() if key != "files"}
        skill_folders.save(actor, values, skill_folders.uploads_in(thing.folder))
        return []

    def delete(self, actor: Actor, thing: Thing) -> list[str]:
        if skills.skill_named(actor.workspace, thing.name).built_in:
            for values in skills.shipped_skills():
                if values["name"] == thing.name:
                    skill_folders.save(actor, skills.skill_values(Skill(**values)), {})
                    return ["It goes back to how it ships."]
        skills.skill_delete(actor, thing.name)
        return []


class Scripts(ThingKind[Script]):
    name = Kind.SCRIPT
    properties = {
        **dict.fromkeys(["name", "description", "tier"], STRING),
        "body": TEXT,
        "destructive": BOOLEAN,
        "timeout_seconds": {"type": "integer"},
    }
    required = ("name", "body")

    def rows(self, workspace: Workspace) -> Mapping[str, Script]:
        return {script.name: script for script in workspace.scripts.all()}

    def write(self, row: Script) -> Files:
        folder = FolderWriter(self.name, row.name)
        return folder.finish(self._of(row) | {"body": folder.text("body", row.body, suffix="")})

    def values_in(self, folder: FolderReader) -> Values:
        given = self._of(Script()) | folder.document
        return given | {"name": given["name"].strip().lower(), "body": folder.text(given["body"])}

    def save(self, actor: Actor, thing: Thing) -> list[str]:
        script = actor.workspace.scripts.filter(name=thing.name).first()
        if script is None:
            scripts.script_create(actor, **thing.values)
        elif self._of(script) != thing.values:  # Only a change needs host trust.
            scripts.script_update(actor, **thing.values)
        return []

    def delete(self, actor: Actor, thing: Thing) -> list[str]:
        scripts.script_delete(actor, thing.name)
        return []

    def _of(self, script: Script) -> Values:
        return {name: getattr(script, name) for name in self.properties}


class Models(ThingKind[CatalogEntry]):
    name = Kind.MODEL
    properties = library.MODEL_PROPERTIES
    required = ("agent", "model_id")

    def rows(self, workspace: Workspace) -> Mapping[str, CatalogEntry]:
        return {library.model_name(e.agent, e.model_id): e for e in workspace.catalog.all()}

    def write(self, row: CatalogEntry) -> Files:
        return library.write_model(row)

    def values_in(self, folder: FolderReader) -> Values:
        given = library.model_in(folder)
        return {
            k: str(v.normalize() + 0) if isinstance(v, Decimal) else v for k, v in given.items()
        }

    def name_in(self, values: Values) -> str:
        return library.model_name(values["agent"], values["model_id"])

    def prepare(self, actor: Actor, thing: Thing) -> None:
        values = library.model_in(thing.folder)
        existing = Catalog(actor.workspace).find(values["agent"], values["model_id"])
        values["retired"] &= bool(existing and existing.retired)
        (model_update if existing else model_add)(actor, **values)

    def save(self, actor: Actor, thing: Thing) -> list[str]:
        model_update(actor, **library.model_in(thing.folder))
        return []

    def delete(self, actor: Actor, thing: Thing) -> list[str]:
        model_delete(actor, thing.values["agent"], thing.values["model_id"])
        return []
