"""llms.py profile folders: config.json beside SYSTEM.md or SYSTEM.template."""

import re
from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.text import derive_slug
from capabilities.skills.services import skills_of
from profiles import schemas
from profiles.access.resolution import skill_access
from profiles.choices import AvatarKind, NativeTool, Theme
from profiles.formats import foreign
from profiles.formats.foreign import FLAG, TEXT, Origin, Translation
from profiles.formats.model_choice import MODEL, model_values
from profiles.formats.notes import fitted, naming, unlisted_tools
from profiles.formats.reading import Destination, Draft, Format, Kind, Skipped, Source
from profiles.formats.sources import SourceFile
from profiles.formats.writing import Exported, joined_prompt
from profiles.models import Avatar, Profile
from profiles.policy import grants
from profiles.schemas import Schema
from profiles.services import avatars

NAME = "llms"
NAMES = {"type": ["array", "null"], "items": {"type": "string"}}
CONDITION = {
    "type": ["object", "null"],
    "properties": {"type": TEXT, "glob": TEXT, "file": TEXT, "exists": FLAG},
}
ACTION: Schema = {
    "type": "object",
    "properties": dict.fromkeys(["label", "prompt", "message", "profile"], TEXT)
    | {"condition": CONDITION},
}
SCHEMA: Schema = {
    "type": "object",
    "properties": {
        **dict.fromkeys(["name", "model", "theme"], TEXT),
        **dict.fromkeys(["enabled", "injectPrompt"], FLAG),
        **dict.fromkeys(["onlyTools", "onlySkills"], NAMES),
        "actions": {
            "type": ["object", "array", "null"],
            "additionalProperties": ACTION,
            "items": ACTION | {"required": ["label"]},
        },
    },
}

# A profile gets a native tool only if the file lists one of these, which are just as powerful.
SUFFICIENT = {
    "read": ["read_text_file", "read_multiple_files"],
    "edit": ["write_file", "edit_file"],
    "shell": ["run_bash"],
}
# Every llms.py tool that a native tool stands for.
COVERED = {
    "read": [
        *SUFFICIENT["read"],
        *["read_media_file", "list_directory", "list_directory_with_sizes", "directory_tree"],
        *["search_files", "get_file_info", "list_allowed_directories"],
    ],
    "edit": [*SUFFICIENT["edit"], "create_directory"],
    "shell": SUFFICIENT["shell"],
}
SKILL_TOOL = "skill"
UNUSED_PROMPT = "UNUSED_SYSTEM"
"""The fragment that holds a prompt which `injectPrompt: false` switches off."""

PROMPTS = ("SYSTEM.template", "SYSTEM.md")
AVATARS = [f"avatar.{suffix}" for suffix in ("png", "webp", "jpg", "jpeg", "svg")]
FRAGMENT_NAME = re.compile(schemas.FRAGMENTS["propertyNames"]["pattern"])
Files = dict[str, SourceFile]

CARRIED = {
    *MODEL,
    *["default_agent", "enabled", "theme", "actions", "avatar_kind", "fragments"],
    *["instructions_are_template", "native_tools", "visible_skills", "denied_skills"],
}


def recognises(file: SourceFile) -> bool:
    if file.location.name.lower() != "config.json" or b'"mcpServers"' in file.content:
        return False
    return foreign.could_be(file, SCHEMA)


def read(source: Source, into: Destination) -> list[Draft]:
    document = foreign.load(source.file, SCHEMA)
    files = source.companions_by_path()
    if files.keys().isdisjoint(PROMPTS):
        if document.get("enabled") is False:
            raise Skipped("It has no prompt, and only hides another llms.py profile.")
        raise ValidationError("There is no SYSTEM.md or SYSTEM.template beside it.")

    found = Translation(NAME, document)
    stated, folder = (document.get("name") or "").strip(), foreign.folder_name(source.file)
    name = fitted("name", stated or folder.replace("-", " ").title(), found.notes)
    theme = document.get("theme")
    found.values = {
        "slug": foreign.slug_of(folder or stated, name, into, found.notes),
        "name": name,
        "enabled": document.get("enabled", True),
        "theme": theme if theme in Theme.values else None,
        "actions": _read_actions(document.get("actions") or {}, found.notes),
        **model_values(document.get("model"), into.catalog, found.notes),
    }
    # Each step fills in values, takes the files that it uses, and yields notes.
    found.notes += [
        *_read_prompt(document, files, found.values),
        *_read_access(document, found.values),
        *_read_avatar(files, found),
        *naming("Files not carried over", sorted(files)),
    ]
    lost = [key for key in document if key not in SCHEMA["properties"]]
    if theme and theme not in Theme.values:
        lost.append(f"theme ({theme})")
    found.notes += naming("Not carried over", lost)
    return [foreign.draft_of(into, source.file, found)]


def write(profile: Profile) -> Exported:
    origin = Origin.of(profile, NAME, SCHEMA)
    notes = list(foreign.left_behind(profile, CARRIED))
    document = dict(origin.document)
    if not origin.unedited("name"):
        document["name"] = profile.name
    if not origin.unedited("enabled"):
        document["enabled"] = profile.enabled
    if not origin.unedited("theme"):
        document["theme"] = profile.theme
    if not origin.unedited(*MODEL):
        document["model"] = profile.fixed_model or profile.unmapped_model or None
    # llms.py itself reads actions only as an object, so a list is rewritten.
    if not origin.unedited("actions") or isinstance(document.get("actions"), list):
        document["actions"] = _write_actions(profile.actions, notes)
    document |= _write_access(origin, notes)

    files = _write_prompt(profile, document, notes)
    files["config.json"] = foreign.json_bytes(document)
    avatar = Avatar.objects.filter(profile=profile).first()
    if avatar and profile.avatar_kind == AvatarKind.IMAGE:
        files["avatar.png"] = bytes(avatar.png)
    return Exported({f"{profile.slug}/{path}": data for path, data in files.items()}, notes)


def _read_prompt(document: dict[str, Any], files: Files, values: dict[str, Any]) -> Iterator[str]:
    is_template = "SYSTEM.template" in files
    prompt = _take_text(files, "SYSTEM.template" if is_template else "SYSTEM.md")
    fragments = {
        path.removesuffix(".md"): _take_text(files, path)
        for path in sorted(files)
        if path.endswith(".md") and FRAGMENT_NAME.match(path.removesuffix(".md"))
    }
    if is_template:
        used = dict.fromkeys(re.findall(r"\{(\w+)\}", prompt))
        missing = (f"{name}.md" for name in used if name not in {*fragments, "MEMORY_LATEST"})
        yield from naming("The template names files that are missing", missing)
        if "{{" in prompt:
            yield "Doubled braces in the template are not an escape here."
    if not document.get("injectPrompt", True):
        fragments[UNUSED_PROMPT], prompt = prompt, ""
        yield f"injectPrompt is off, so the prompt is set aside as {UNUSED_PROMPT}."
    values.update(instructions=prompt, instructions_are_template=is_template, fragments=fragments)


def _read_access(document: dict[str, Any], values: dict[str, Any]) -> Iterator[str]:
    """In onlyTools and onlySkills, null allows everything and an empty list nothing."""
    tools, skills = document.get("onlyTools"), document.get("onlySkills")
    if tools is None:
        natives, allowlist = list(NativeTool.values), list(grants.FLOOR)
        yield unlisted_tools(natives, allowlist)
    else:
        natives = [n for n, enough in SUFFICIENT.items() if set(enough) & set(tools)]
        allowlist = [grants.BASELINE]
        covered = {SKILL_TOOL, *(tool for n in natives for tool in COVERED[n])}
        yield from naming("Tools not carried over", (t for t in tools if t not in covered))
        if SKILL_TOOL not in tools and skills != []:
            skills = []
            yield "onlyTools lacks the skill tool, so no skill is visible."
    if skills is not None:
        odd = [name for name in skills if not foreign.SKILL_NAME.fullmatch(name)]
        yield from naming("Skills not carried over", odd)
        skills = [name for name in skills if name not in odd]
    values.update(native_tools=natives, capability_allowlist=allowlist, visible_skills=skills)


def _read_avatar(files: Files, found: Translation) -> Iterator[str]:
    if path := next((path for path in AVATARS if path in files), None):
        try:
            image = avatars.reencode(files.pop(path).content)
        except ValidationError as error:
            yield f"{path} is not carried over. {error.messages[0]}"
        else:
            found.image, found.values["avatar_kind"] = image, AvatarKind.IMAGE.value


def _read_actions(given: Any, notes: list[str]) -> list[dict[str, str]]:
    """Actions come as an object keyed by label, or as the list that llms.py's docs show."""
    labelled = [(a["label"], a) for a in given] if isinstance(given, list) else given.items()
    actions = []
    for label, entry in labelled:
        # A hand-over without a message sends its label.
        prompt = entry.get("message") or entry.get("prompt") or (entry.get("profile") and label)
        condition = _read_condition(entry.get("condition") or {})
        if not prompt or condition is None:
            cause = "has a condition that is not about a file" if prompt else "sends nothing"
            notes.append(f"The action “{label}” {cause}, so it is not carried over.")
            continue
        action = {"label": label, "prompt": prompt, **condition}
        if target := entry.get("profile"):
            action["profile"] = derive_slug(target, fallback="profile")
        actions.append(action)
        unknown = sorted(entry.keys() - ACTION["properties"])
        notes += naming(f"Not carried over from “{label}”", unknown)
    return actions


def _read_condition(condition: dict[str, Any]) -> dict[str, str] | None:
    if condition.get("file"):
        return {"if_file": condition["file"]}
    if not (condition.get("type") and condition.get("glob")):
        return {}
    if condition["type"] != "file":
        return None
    return {"if_file" if condition.get("exists") else "unless_file": condition["glob"]}


def _take_text(files: Files, path: str) -> str:
    return files.pop(path).companion_text(path)


def _write_access(origin: Origin, notes: list[str]) -> dict[str, Any]:
    """A null onlyTools would allow everything, so only an unedited import keeps one."""
    profile = origin.profile
    natives, access = foreign.free_natives(profile), skill_access(profile)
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
        tools = [tool for native in natives for tool in COVERED.get(native, [])]
        notes += foreign.natives_left_behind(profile, COVERED.keys() & natives)
    if tools is not None and skills != [] and SKILL_TOOL not in tools:
        tools = [*tools, SKILL_TOOL]
    return {"onlyTools": tools, "onlySkills": skills}


def _write_prompt(profile: Profile, document: dict[str, Any], notes: list[str]) -> dict[str, bytes]:
    fragments = dict(profile.fragments)
    prompt = joined_prompt(profile, profile.instructions)
    if document.get("injectPrompt") is False:
        if prompt:
            del document["injectPrompt"]
        else:
            prompt = fragments.pop(UNUSED_PROMPT, "")
    texts = {f"{name}.md": text for name, text in fragments.items()}
    path = "SYSTEM.template" if profile.instructions_are_template else "SYSTEM.md"
    if path in texts:
        notes.append("The fragment SYSTEM is not exported, because the prompt has its file name.")
    return {name: text.encode() for name, text in (texts | {path: prompt}).items()}


def _write_actions(actions: list[dict[str, str]], notes: list[str]) -> dict[str, Any]:
    written: dict[str, Any] = {}
    for action in actions:
        label = action["label"]
        if label in written:
            notes.append(f"Only the first action labelled “{label}” is exported.")
            continue
        entry: dict[str, Any] = {"message": action["prompt"]}
        if "profile" in action:
            entry["profile"] = action["profile"]
        if glob := action.get("if_file") or action.get("unless_file"):
            entry["condition"] = {"type": "file", "glob": glob, "exists": "if_file" in action}
        if {"if_file", "unless_file"} <= action.keys():
            notes.append(f"The action “{label}” keeps if_file and loses unless_file.")
        written[label] = entry
    return written


FORMAT = Format(Kind.PROFILE, recognises, read, owns_folder=True, only_beside=PROMPTS)
