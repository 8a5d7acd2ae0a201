from functools import partial

from agentsettings.workspaces.access import Actor
from profiles.formats.native.folders import (
    STRING,
    TEXT,
    FolderReader,
    FolderWriter,
    folder_name,
    format_of,
    record_of,
)
from profiles.formats.reading import Destination, Draft
from profiles.formats.report import Kind, Outcome, Status
from profiles.models import PromptPreset
from profiles.services.presets import preset_put


def write(preset: PromptPreset) -> dict[str, bytes]:
    folder = FolderWriter(Kind.PRESET, folder_name(preset.name))
    return folder.finish({"name": preset.name, "text": folder.text("text", preset.text)})


def _read(folder: FolderReader, into: Destination) -> Draft:
    name, text = folder.document["name"], folder.text(folder.document["text"])
    return Draft(name, partial(_save, into.actor, name, text))


def _save(actor: Actor, name: str, text: str) -> Outcome:
    existing = actor.workspace.presets.filter(name=name).first()
    saved = preset_put(actor, name, text)
    if existing is None:
        return Status.CREATED, []
    if existing.text == saved.text:
        return Status.UNCHANGED, []
    return Status.UPDATED, ["Replaces its text."]


FORMAT = format_of(Kind.PRESET, record_of({"name": STRING, "text": TEXT}), _read)
