"""The folders for what profiles use: models and presets."""

from decimal import Decimal
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.text import one_line
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Workspace
from profiles.catalog import Catalog
from profiles.formats.native import folders
from profiles.formats.native.folders import BOOLEAN, STRING, TEXT, FolderReader, FolderWriter
from profiles.formats.reading import Destination, Draft, Kind, Outcome, Status, replaced
from profiles.models import CatalogEntry, PromptPreset
from profiles.services.library import model_add, model_update, preset_put

PRESET_FIELDS = {"name": STRING, "text": TEXT, "keeps_cli_prompt": BOOLEAN}

MODEL_FIELDS = {f.name: f for f in CatalogEntry._meta.fields if f.name not in {"id", "workspace"}}
MODEL_PROPERTIES: dict[str, Any] = {
    **dict.fromkeys(MODEL_FIELDS, {"type": ["string", "number", "null"]}),  # noqa: RUF024
    **dict.fromkeys(["agent", "model_id", "label"], STRING),
    "retired": BOOLEAN,
}


def write_model(entry: CatalogEntry) -> dict[str, bytes]:
    """A model that an admin added to the catalog, or changed there."""
    folder = FolderWriter(Kind.MODEL, folders.folder_name(model_name(entry.agent, entry.model_id)))
    values = {name: getattr(entry, name) for name in MODEL_FIELDS}
    return folder.finish({k: str(v) if isinstance(v, Decimal) else v for k, v in values.items()})


def write_preset(preset: PromptPreset) -> dict[str, bytes]:
    folder = FolderWriter(Kind.PRESET, folders.folder_name(preset.name))
    values = {name: getattr(preset, name) for name in PRESET_FIELDS}
    return folder.finish(values | {"text": folder.text("text", preset.text)})


def preset_in(folder: FolderReader) -> dict[str, Any]:
    """An older file has no `keeps_cli_prompt`, which then stays as it is."""
    document = folder.document
    return document | {"name": one_line(document["name"]), "text": folder.text(document["text"])}


def describe_autonomy(workspace: Workspace) -> str:
    overrides = sorted((workspace.autonomy_overrides or {}).items())
    named = ", ".join(f"{axis}: {effect}" for axis, effect in overrides)
    return workspace.autonomy_level.title() + (f" ({named})" if named else "")


def model_name(agent: object, model_id: object) -> str:
    return f"{agent}/{model_id}"


def model_in(folder: FolderReader) -> dict[str, Any]:
    values = {name: field.get_default() for name, field in MODEL_FIELDS.items()} | folder.document
    for name, field in MODEL_FIELDS.items():
        try:
            given = str(values[name]) if isinstance(values[name], float) else values[name]
            values[name] = field.clean(given, None)
        except ValidationError as error:
            raise ValidationError({name: error}) from None
    return values


def _read_model(folder: FolderReader, into: Destination) -> Draft:
    values = model_in(folder)
    name = model_name(values["agent"], values["model_id"])
    return Draft(name, partial(_save_model, into.actor, **values))


def _save_model(actor: Actor, *, agent: str, model_id: str, **values: Any) -> Outcome:
    existing = Catalog(actor.workspace).find(agent, model_id)
    if existing is None:
        model_add(actor, agent=agent, model_id=model_id, **values)
        return Status.CREATED, []
    if changed := [name for name, value in values.items() if value != getattr(existing, name)]:
        model_update(actor, agent, model_id, **values)
    return replaced(changed)


def _read_preset(folder: FolderReader, into: Destination) -> Draft:
    values = preset_in(folder)
    return Draft(values["name"], partial(save_preset, into.actor, **values))


def save_preset(
    actor: Actor, name: str, text: str, keeps_cli_prompt: bool | None = None
) -> Outcome:
    existing = actor.workspace.presets.filter(name=name).first()
    saved = preset_put(actor, name, text, keeps_cli_prompt=keeps_cli_prompt)
    if existing is None:
        return Status.CREATED, []
    return replaced(key for key in PRESET_FIELDS if getattr(existing, key) != getattr(saved, key))


MODELS = folders.format_of(Kind.MODEL, _read_model, MODEL_PROPERTIES, "agent", "model_id")
PRESETS = folders.format_of(Kind.PRESET, _read_preset, PRESET_FIELDS, "name", "text")
