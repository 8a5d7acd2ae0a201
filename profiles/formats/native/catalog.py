"""A model that an admin added to the catalog, or changed there."""

from decimal import Decimal
from functools import partial
from typing import Any

from agentsettings.workspaces.access import Actor
from profiles.catalog import Catalog
from profiles.formats.native.folders import (
    STRING,
    FolderReader,
    FolderWriter,
    folder_name,
    format_of,
    record_of,
)
from profiles.formats.reading import Destination, Draft
from profiles.formats.report import Kind, Outcome, Status
from profiles.models import CatalogEntry
from profiles.services.catalog import model_add, model_update

FIELDS = {f.name: f for f in CatalogEntry._meta.fields if f.name not in {"id", "workspace"}}


def name_of(agent: object, model_id: object) -> str:
    return f"{agent}/{model_id}"


def write(entry: CatalogEntry) -> dict[str, bytes]:
    folder = FolderWriter(Kind.MODEL, folder_name(name_of(entry.agent, entry.model_id)))
    values = {name: getattr(entry, name) for name in FIELDS}
    return folder.finish({k: str(v) if isinstance(v, Decimal) else v for k, v in values.items()})


def _read(folder: FolderReader, into: Destination) -> Draft:
    stated = {name: field.get_default() for name, field in FIELDS.items()} | folder.document
    values = {name: FIELDS[name].to_python(value) for name, value in stated.items()}
    return Draft(name_of(values["agent"], values["model_id"]), partial(_save, into.actor, **values))


def _save(actor: Actor, *, agent: str, model_id: str, **values: Any) -> Outcome:
    existing = Catalog(actor.workspace).find(agent, model_id)
    if existing is None:
        model_add(actor, agent=agent, model_id=model_id, **values)
        return Status.CREATED, []
    if changed := [name for name, value in values.items() if value != getattr(existing, name)]:
        model_update(actor, agent, model_id, **values)
        return Status.UPDATED, [f"Replaces {', '.join(changed)}."]
    return Status.UNCHANGED, []


PROPERTIES: dict[str, Any] = {
    **dict.fromkeys(FIELDS, {"type": ["string", "number", "null"]}),  # noqa: RUF024
    **dict.fromkeys(["agent", "model_id", "label"], STRING),
    "retired": {"type": "boolean"},
}
FORMAT = format_of(Kind.MODEL, record_of(PROPERTIES, "agent", "model_id"), _read)
