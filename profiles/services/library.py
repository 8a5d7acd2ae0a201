"""Changing a workspace's model catalog and its prompt presets."""

from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.errors import Conflict, NotFound
from agentsettings.common.text import one_line, unix_newlines
from agentsettings.common.validation import require_storable, validate
from agentsettings.workspaces import above, audit
from agentsettings.workspaces.access import Actor, Right, writing
from profiles.catalog import Catalog
from profiles.choices import BasePrompt
from profiles.models import CatalogEntry, Profile, PromptPreset
from profiles.services.records import ProfileAction


def get_model(actor: Actor, agent: str, model_id: str) -> CatalogEntry:
    if entry := Catalog(actor.workspace).find(agent, model_id):
        return entry
    raise NotFound("There is no such model in the catalog.")


def model_add(actor: Actor, *, agent: str, model_id: str, **values: Any) -> CatalogEntry:
    with writing(actor, Right.MANAGE):
        if Catalog(actor.workspace).find(agent, model_id):
            raise ValidationError({"model_id": "This model is already in the catalog."})
        entry = CatalogEntry(workspace=actor.workspace, agent=agent, model_id=model_id, **values)
        _save_model(entry)
        audit.record(actor, ProfileAction.MODEL_ADDED, model_id, audit.changes({}, values))
    return entry


def model_update(actor: Actor, agent: str, model_id: str, **values: Any) -> CatalogEntry:
    with writing(actor, Right.MANAGE):
        entry = get_model(actor, agent, model_id)
        if changes := audit.assign(entry, values):
            _save_model(entry)
            audit.record(actor, ProfileAction.MODEL_UPDATED, model_id, changes)
    return entry


def model_delete(actor: Actor, agent: str, model_id: str) -> None:
    """A built-in model stays, as it ships."""
    with writing(actor, Right.MANAGE):
        actor.workspace.catalog.filter(agent=agent, model_id=model_id).delete()
        if Catalog(actor.workspace).find(agent, model_id) is None:
            users = [
                name
                for name, each in _in_use(actor)
                if each.default_agent == agent
                and model_id in (each.fixed_model, *each.candidate_models)
            ]
            if users:
                raise Conflict(f"“{model_id}” is used by {', '.join(users)}. Change that first.")
        audit.record(actor, ProfileAction.MODEL_DELETED, model_id)


def get_preset(actor: Actor, pk: int) -> PromptPreset:
    if preset := actor.workspace.presets.filter(pk=pk).first():
        return preset
    raise NotFound("There is no such prompt preset.")


def preset_put(
    actor: Actor,
    name: str,
    text: str,
    *,
    keeps_cli_prompt: bool | None = None,
    replace: bool = True,
) -> PromptPreset:
    """Creates the preset, or changes the one with that name. None leaves a value as it is."""
    require_storable({"name": name, "text": text})
    name, text = one_line(name), unix_newlines(text)
    if not text.strip():
        raise ValidationError({"text": "Write the prompt."})
    with writing(actor, Right.MANAGE):
        preset = actor.workspace.presets.filter(name=name).first()
        if preset and not replace:
            raise ValidationError({"name": "Another preset already has this name."})
        preset = preset or PromptPreset(workspace=actor.workspace, name=name)
        keeps = preset.keeps_cli_prompt if keeps_cli_prompt is None else keeps_cli_prompt
        if changes := audit.assign(preset, {"text": text, "keeps_cli_prompt": keeps}):
            validate(preset)
            preset.save()
            audit.record(actor, ProfileAction.PRESET_SAVED, name, changes)
            above.contents.follow_preset_edit(actor.workspace, name)
    return preset


def preset_delete(actor: Actor, pk: int) -> None:
    with writing(actor, Right.MANAGE):
        preset = get_preset(actor, pk)
        users = [
            name
            for name, each in _in_use(actor)
            if (each.base_prompt, each.base_prompt_preset) == (BasePrompt.PRESET, preset.name)
        ]
        if names := ", ".join(users):
            raise Conflict(f"“{preset}” is the base prompt of {names}. Change that first.")
        preset.delete()
        audit.record(actor, ProfileAction.PRESET_DELETED, preset.name)


def _in_use(actor: Actor) -> list[tuple[str, Profile]]:
    """Every profile and every rollout's trial side, each with what to call it."""
    saved = [(each.name, each) for each in actor.workspace.profiles.all()]
    tried = above.contents.profiles_on_trial(actor.workspace)
    return saved + [(f"the rollout of {each}", each) for each in tried]


def _save_model(entry: CatalogEntry) -> None:
    if (entry.input_price is None) != (entry.output_price is None):
        missing = "input_price" if entry.input_price is None else "output_price"
        raise ValidationError({missing: "Give both prices, or neither."})
    if entry.input_price is None and entry.cached_input_price is not None:
        raise ValidationError({"cached_input_price": "Give an input and an output price too."})
    validate(entry)
    entry.save()
