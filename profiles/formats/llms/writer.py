from typing import Any

from capabilities.skills.selectors import skills_of
from profiles.choices import AvatarKind
from profiles.formats.foreign import writing
from profiles.formats.foreign.origin import Origin
from profiles.formats.llms import config
from profiles.formats.llms.actions import write_actions
from profiles.formats.model_choice import MODEL
from profiles.formats.notes import naming
from profiles.formats.prompts import joined_prompt
from profiles.formats.writing import Exported
from profiles.models import Avatar, Profile
from profiles.skills import skill_access

CARRIED = {
    *MODEL,
    *["default_agent", "enabled", "theme", "actions", "avatar_kind", "fragments"],
    *["instructions_are_template", "native_tools", "visible_skills", "denied_skills"],
}


def write(profile: Profile) -> Exported:
    origin = Origin.of(profile, config.NAME, config.SCHEMA)
    notes = list(writing.left_behind(profile, CARRIED))
    document = dict(origin.document)
    if not origin.unedited("name"):
        document["name"] = profile.name
    if not origin.unedited("enabled"):
        document["enabled"] = profile.enabled
    if not origin.unedited("theme"):
        document["theme"] = profile.theme
    if not origin.unedited(*MODEL):
        document["model"] = profile.fixed_model or profile.unmapped_model or None
    # llms.py reads only the object shape.
    if not origin.unedited("actions") or isinstance(document.get("actions"), list):
        document["actions"] = write_actions(profile.actions, notes)
    document |= _access(origin, notes)

    files = _prompt_files(profile, document, notes)
    files["config.json"] = writing.json_bytes(document)
    avatar = Avatar.objects.filter(profile=profile).first()
    if avatar and profile.avatar_kind == AvatarKind.IMAGE:
        files["avatar.png"] = bytes(avatar.png)
    return Exported({f"{profile.slug}/{path}": data for path, data in files.items()}, notes)


def _access(origin: Origin, notes: list[str]) -> dict[str, Any]:
    """A null onlyTools would allow everything, so only an unedited import keeps one."""
    profile = origin.profile
    natives, access = writing.free_natives(profile), skill_access(profile)
    same_tools = natives == profile.native_tools and origin.unedited(
        "native_tools", "capability_allowlist"
    )
    if same_tools and origin.unedited("visible_skills") and not profile.denied_skills:
        return {}

    skills = profile.visible_skills
    if profile.denied_skills:
        names = skills_of(profile.workspace).values_list("name", flat=True)
        skills = list(filter(access.allows, sorted(names) if skills is None else skills))
    if same_tools:
        tools = origin.document.get("onlyTools")
    else:
        tools = [tool for native in natives for tool in config.COVERED.get(native, [])]
        lost = (n for n in profile.native_tools if n not in natives or n not in config.COVERED)
        notes += naming("Native tools not exported", lost)
    if tools is not None and skills != [] and config.SKILL_TOOL not in tools:
        tools = [*tools, config.SKILL_TOOL]
    return {"onlyTools": tools, "onlySkills": skills}


def _prompt_files(profile: Profile, document: dict[str, Any], notes: list[str]) -> dict[str, bytes]:
    fragments = dict(profile.fragments)
    prompt = joined_prompt(profile, profile.instructions)
    if document.get("injectPrompt") is False:
        if prompt:
            del document["injectPrompt"]
        else:
            prompt = fragments.pop(config.UNUSED_PROMPT, "")
    texts = {f"{name}.md": text for name, text in fragments.items()}
    path = "SYSTEM.template" if profile.instructions_are_template else "SYSTEM.md"
    if path in texts:
        notes.append("The fragment SYSTEM is not exported, because the prompt has its file name.")
    return {name: text.encode() for name, text in (texts | {path: prompt}).items()}
