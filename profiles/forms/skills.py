from typing import Any

from agentsettings.web.forms import WordsField
from profiles.policy.skills import EVERY_SKILL

SKILL_CONTROLS = ["visible_skills", "denied_skills", "skill_chars_per_call", "skill_chars_per_run"]


class VisibleSkillsField(WordsField):
    """Shows null as *, which keeps "all" apart from the empty list."""

    def prepare_value(self, value: Any) -> Any:
        return EVERY_SKILL if value is None else super().prepare_value(value)
