from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.errors import NotFound
from agentsettings.validation import validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from profiles.audit import ProfileAction
from profiles.catalog import Catalog
from profiles.models import CatalogEntry


def get_model(actor: Actor, agent: str, model_id: str) -> CatalogEntry:
    if entry := Catalog(actor.workspace).find(agent, model_id):
        return entry
    raise NotFound("There is no such model in the catalog.")


def model_add(actor: Actor, *, agent: str, model_id: str, **values: Any) -> CatalogEntry:
    with writing(actor, Right.MANAGE):
        if Catalog(actor.workspace).find(agent, model_id):
            raise ValidationError({"model_id": "This model is already in the catalog."})
        entry = CatalogEntry(workspace=actor.workspace, agent=agent, model_id=model_id, **values)
        _save(entry)
        audit.record(actor, ProfileAction.MODEL_ADDED, model_id, audit.changes({}, values))
    return entry


def model_update(actor: Actor, agent: str, model_id: str, **values: Any) -> CatalogEntry:
    with writing(actor, Right.MANAGE):
        entry = get_model(actor, agent, model_id)
        if changes := audit.assign(entry, values):
            _save(entry)
            audit.record(actor, ProfileAction.MODEL_UPDATED, model_id, changes)
    return entry


def _save(entry: CatalogEntry) -> None:
    if (entry.input_price is None) != (entry.output_price is None):
        missing = "input_price" if entry.input_price is None else "output_price"
        raise ValidationError({missing: "Give both prices, or neither."})
    if entry.input_price is None and entry.cached_input_price is not None:
        raise ValidationError({"cached_input_price": "Give an input and an output price too."})
    validate(entry)
    entry.save()
