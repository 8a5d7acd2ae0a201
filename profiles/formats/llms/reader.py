import re
from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ValidationError

from profiles import avatars, schemas
from profiles.choices import AvatarKind, NativeTool, Theme
from profiles.formats.foreign import reading
from profiles.formats.foreign.drafts import Translation, foreign_draft
from profiles.formats.llms import config
from profiles.formats.llms.actions import read_actions
from profiles.formats.model_choice import model_values
from profiles.formats.notes import fitted, naming, unlisted_tools
from profiles.formats.reading import Destination, Draft, Format, Skipped, Source
from profiles.formats.report import Kind
from profiles.formats.sources import SourceFile
from profiles.policy import grants

KEYS = config.SCHEMA["properties"].keys()
PROMPTS = ("SYSTEM.template", "SYSTEM.md")
AVATARS = [f"avatar.{suffix}" for suffix in ("png", "webp", "jpg", "jpeg")]
FRAGMENT_NAME = re.compile(schemas.FRAGMENTS["propertyNames"]["pattern"])
Files = dict[str, SourceFile]


def recognises(file: SourceFile) -> bool:
    if file.location.name.lower() != "config.json" or b'"mcpServers"' in file.content:
        return False
    document = reading.peek(file)
    return not document or not KEYS.isdisjoint(document)


def read(source: Source, into: Destination) -> list[Draft]:
    document = reading.load(source.file, config.SCHEMA)
    files = source.companions_by_path()
    if files.keys().isdisjoint(PROMPTS):
        if document.get("enabled") is False:
            raise Skipped("It has no prompt, and only hides another llms.py profile.")
        raise ValidationError("There is no SYSTEM.md or SYSTEM.template beside it.")

    found = Translation(config.NAME, document)
    stated, folder = (document.get("name") or "").strip(), reading.folder_name(source.file)
    name = fitted("name", stated or folder.replace("-", " ").title(), found.notes)
    theme = document.get("theme")
    found.values = {
        "slug": reading.slug_of(folder or stated, name, into, found.notes),
        "name": name,
        "enabled": document.get("enabled", True),
        "theme": theme if theme in Theme.values else None,
        "actions": read_actions(document.get("actions") or {}, found.notes),
        **model_values(document.get("model"), into.catalog, found.notes),
    }
    # Each step fills in values, takes the files that it uses, and yields notes.
    found.notes += [
        *_prompt(document, files, found.values),
        *_access(document, found.values),
        *_avatar(files, found),
        *naming("Files not carried over", sorted(files)),
    ]
    lost = [key for key in document if key not in KEYS]
    if theme and theme not in Theme.values:
        lost.append(f"theme ({theme})")
    found.notes += naming("Not carried over", lost)
    return [foreign_draft(into, source.file, found)]


FORMAT = Format(Kind.PROFILE, recognises, read, owns_folder=True, only_beside=PROMPTS)


def _take_text(files: Files, path: str) -> str:
    return files.pop(path).companion_text(path)


def _prompt(document: dict[str, Any], files: Files, values: dict[str, Any]) -> Iterator[str]:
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
        fragments[config.UNUSED_PROMPT], prompt = prompt, ""
        yield f"injectPrompt is off, so the prompt is set aside as {config.UNUSED_PROMPT}."
    values.update(instructions=prompt, instructions_are_template=is_template, fragments=fragments)


def _access(document: dict[str, Any], values: dict[str, Any]) -> Iterator[str]:
    """Null is everything, and an empty list is nothing."""
    tools, skills = document.get("onlyTools"), document.get("onlySkills")
    if tools is None:
        natives, allowlist = list(NativeTool.values), list(grants.FLOOR)
        yield unlisted_tools(natives, allowlist)
    else:
        natives = [n for n, enough in config.SUFFICIENT.items() if set(enough) & set(tools)]
        allowlist = [grants.BASELINE]
        covered = {config.SKILL_TOOL, *(tool for n in natives for tool in config.COVERED[n])}
        yield from naming("Tools not carried over", (t for t in tools if t not in covered))
        if config.SKILL_TOOL not in tools and skills != []:
            skills = []
            yield "onlyTools lacks the skill tool, so no skill is visible."
    if skills is not None:
        odd = [name for name in skills if not reading.SKILL_NAME.fullmatch(name)]
        yield from naming("Skills not carried over", odd)
        skills = [name for name in skills if name not in odd]
    values.update(native_tools=natives, capability_allowlist=allowlist, visible_skills=skills)


def _avatar(files: Files, found: Translation) -> Iterator[str]:
    if path := next((path for path in AVATARS if path in files), None):
        image = files.pop(path).content
        try:
            avatars.reencode(image)
        except ValidationError as error:
            yield f"{path} is not carried over. {error.messages[0]}"
        else:
            found.image, found.values["avatar_kind"] = image, AvatarKind.IMAGE.value
