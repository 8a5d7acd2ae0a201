from django.core.exceptions import ValidationError

from agentsettings.errors import Conflict, NotFound
from agentsettings.text import one_line, unix_newlines
from agentsettings.validation import require_storable, validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from profiles.audit import ProfileAction
from profiles.choices import BasePrompt
from profiles.models import PromptPreset


def get_preset(actor: Actor, pk: int) -> PromptPreset:
    if preset := actor.workspace.presets.filter(pk=pk).first():
        return preset
    raise NotFound("There is no such prompt preset.")


def preset_put(actor: Actor, name: str, text: str, *, replace: bool = True) -> PromptPreset:
    """Creates the preset, or changes the text of the one with that name."""
    require_storable({"name": name, "text": text})
    name, text = one_line(name), unix_newlines(text)
    if not text.strip():
        raise ValidationError({"text": "Write the prompt."})
    with writing(actor, Right.MANAGE):
        preset = actor.workspace.presets.filter(name=name).first()
        if preset and not replace:
            raise ValidationError({"name": "Another preset already has this name."})
        preset = preset or PromptPreset(workspace=actor.workspace, name=name)
        if changes := audit.assign(preset, {"text": text}):
            validate(preset)
            preset.save()
            audit.record(actor, ProfileAction.PRESET_SAVED, name, changes)
    return preset


def preset_delete(actor: Actor, pk: int) -> None:
    with writing(actor, Right.MANAGE):
        preset = get_preset(actor, pk)
        users = actor.workspace.profiles.filter(
            base_prompt=BasePrompt.PRESET, base_prompt_preset=preset.name
        )
        if names := ", ".join(users.values_list("name", flat=True)):
            raise Conflict(f"“{preset}” is the base prompt of {names}. Change that first.")
        preset.delete()
        audit.record(actor, ProfileAction.PRESET_DELETED, preset.name)
