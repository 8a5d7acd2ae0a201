"""Composing the system prompt. Runs and the preview both use this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.core.exceptions import ValidationError

from agentsettings.workspaces.models import Project, User
from capabilities.memories.services import most_relevant
from capabilities.models import Memory, Skill
from profiles.access.overlays import Layer, narrowed_skills
from profiles.access.resolution import memories_for, readable_skills, skill_access
from profiles.choices import BasePrompt
from profiles.models import Profile, PromptPreset
from profiles.policy.skills import MAX_SKILLS_LISTED
from profiles.prompt.templates import instructions_of
from profiles.tokens import count_tokens

SKILLS_LEAD = "Before work that one of these skills covers, read it with the skill.read tool."


@dataclass(frozen=True)
class Occasion:
    """What a prompt is composed for. The preview has no project, person or task."""

    profile: Profile
    """Blank and unsaved for a run with no profile."""
    agent: str
    project: Project | None = None
    person: User | None = None
    task: str = ""
    layers: Sequence[Layer] = ()
    """They may narrow the skills."""


@dataclass(frozen=True)
class Part:
    title: str
    text: str
    is_personal: bool = False
    """Nobody but the run's person may read it."""

    @cached_property
    def tokens(self) -> int:
        return count_tokens(self.text)


def compose(occasion: Occasion) -> list[Part]:
    preset = _preset_of(occasion.profile)
    parts = [
        Part("Preset", preset.text if preset and preset.keeps_cli_prompt else ""),
        Part("Persona", occasion.profile.persona),
        Part("Instructions", instructions_of(occasion.profile).text),
        _skills_part(occasion),
        *_memory_parts(occasion),
    ]
    return [part for part in parts if part.text.strip()]


def system_prompt(parts: list[Part]) -> str:
    return "\n\n".join(part.text for part in parts)


def base_prompt_of(profile: Profile) -> str:
    """The text that replaces the CLI's own prompt, or empty to keep it. A missing one raises."""
    if profile.base_prompt == BasePrompt.CUSTOM:
        if not profile.custom_base_prompt.strip():
            raise ValidationError({"custom_base_prompt": "Write the custom base prompt."})
        return profile.custom_base_prompt
    if profile.base_prompt == BasePrompt.PRESET:
        if preset := _preset_of(profile):
            return "" if preset.keeps_cli_prompt else preset.text
        name = profile.base_prompt_preset
        problem = f"There is no prompt preset “{name}”." if name else "Choose a preset."
        raise ValidationError({"base_prompt_preset": problem})
    return ""


def _preset_of(profile: Profile) -> PromptPreset | None:
    if profile.base_prompt != BasePrompt.PRESET:
        return None
    return profile.workspace.presets.filter(name=profile.base_prompt_preset).first()


def skills_for(occasion: Occasion) -> list[Skill]:
    profile, project = occasion.profile, occasion.project
    skills = readable_skills(
        profile.workspace_id,
        narrowed_skills(skill_access(profile), occasion.layers),
        project_id=project.pk if project else None,
        profile_id=profile.pk,
        agent=occasion.agent,
    )
    return list(skills.defer("instructions"))


def _skills_part(occasion: Occasion) -> Part:
    """Only a list. A run reads the skills that it needs through `skill.read`."""
    skills = skills_for(occasion)
    lines = [f"- {s.name}: {s.description or s.label}" for s in skills[:MAX_SKILLS_LISTED]]
    if unlisted := len(skills[MAX_SKILLS_LISTED:]):
        lines.append(f"Find the other {unlisted} with skill.search.")
    return Part("Skills", "\n".join([SKILLS_LEAD, *lines]) if lines else "")


def _memory_parts(occasion: Occasion) -> Iterator[Part]:
    profile = occasion.profile
    reach = memories_for(profile, "auto", occasion.project, occasion.person)
    chosen = most_relevant(reach, occasion.task, profile.memory_policy["auto_limit"])
    if shared := [memory for memory in chosen if not memory.is_personal]:
        yield Part("Memories", _listing("What this team has learned:", shared))
    if own := [memory for memory in chosen if memory.is_personal]:
        text = _listing("Private notes of the person you work for:", own)
        yield Part("Personal memories", text, is_personal=True)


def _listing(heading: str, memories: list[Memory]) -> str:
    entries = (f"- {memory.name}: {memory.content}".replace("\n", "\n  ") for memory in memories)
    return "\n".join([heading, *entries])
