"""The prompt that takes the place of the CLI's own."""

from django.core.exceptions import ValidationError

from profiles.choices import BasePrompt
from profiles.models import Profile


def base_prompt_of(profile: Profile) -> str:
    """Empty keeps the CLI's own. A base that is not there is refused, and never falls back."""
    if profile.base_prompt == BasePrompt.CUSTOM:
        if not profile.custom_base_prompt.strip():
            raise ValidationError({"custom_base_prompt": "Write the custom base prompt."})
        return profile.custom_base_prompt
    if profile.base_prompt == BasePrompt.PRESET:
        name = profile.base_prompt_preset
        if preset := profile.workspace.presets.filter(name=name).first():
            return preset.text
        problem = f"There is no prompt preset “{name}”." if name else "Choose a preset."
        raise ValidationError({"base_prompt_preset": problem})
    return ""
