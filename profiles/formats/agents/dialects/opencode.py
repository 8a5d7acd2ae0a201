"""OpenCode's agents: `.opencode/agents/*.md`, and the `agent` table of `opencode.json`."""

import re
from collections.abc import Callable
from functools import partial

from django.core.exceptions import ValidationError

from profiles.formats.agents.definition import Definition, Dialect, Keys, settings_in, table
from profiles.formats.agents.dialects import opencode_permissions as permissions
from profiles.formats.claude import frontmatter
from profiles.formats.mcp.files import parse
from profiles.formats.reading import Destination, Skipped, normal_path
from profiles.formats.sources import SourceFile

CONFIGURATIONS = ("opencode.json", "opencode.jsonc")
FOLDERS = ("agent", "agents", ".opencode/agent", ".opencode/agents")
FILE = re.compile(r"\{file:([^{}]+)\}")
MOST_FILES, LARGEST_FILE = 20, 2**20
# An entry with one of these names adjusts OpenCode's own agent, which may not edit.
BUILT_IN = {name: {"permission": {"edit": "deny"}} for name in ("plan", "explore")}
INTERNAL = {"title", "summary", "compaction"}


def is_configuration(file: SourceFile) -> bool:
    is_its_own = file.location.name in CONFIGURATIONS or b"opencode.ai/config" in file.content
    return file.suffix in {".json", ".jsonc"} and is_its_own


def is_in_its_style(keys: Keys) -> bool:
    has_its_mode = keys.get("mode") in ("subagent", "primary", "all")
    return has_its_mode or isinstance(keys.get("tools"), dict)


def agents_in(into: Destination, file: SourceFile) -> dict[str, Callable[[], Definition]]:
    root = table(parse(file))
    entries = table(root.get("mode")) | table(root.get("agent")) | table(root.get("agents"))
    return {t: partial(_entry, into, file, t, {**table(keys)}, root) for t, keys in entries.items()}


def under_its_configuration(into: Destination, file: SourceFile, keys: Keys) -> Keys:
    """An agent's Markdown file is bound by the permissions in the `opencode.json` above it."""
    folders = [p for p in file.location.parents if p.name in {".opencode", "opencode"}][:1]
    folders = [*(p.parent for p in folders if p.name == ".opencode"), *folders]
    paths = (normal_path(folder / name) for folder in folders for name in CONFIGURATIONS)
    roots = [settings_in(into.files.get(path)) for path in paths]
    return _merged(*map(_binding, roots), BUILT_IN.get(file.location.stem, {}), keys)


def _entry(into: Destination, file: SourceFile, title: str, keys: Keys, root: Keys) -> Definition:
    prompt = keys.pop("prompt", None) or keys.pop("system", "")
    own_files = (into.file_named_by(file, f"{folder}/{title}.md") for folder in FOLDERS)
    front_matter: Keys = {}
    if own := next(filter(None, own_files), None):
        front_matter, prompt = frontmatter.split(own.text()) or ({}, own.text())
    if title in INTERNAL:
        raise Skipped("OpenCode uses this agent only for its own chores.")
    if not (prompt or keys.get("description")):
        raise Skipped("With no prompt or description, it only adjusts another agent.")
    if not isinstance(prompt, str) or len(FILE.findall(prompt)) > MOST_FILES:
        raise ValidationError(f"prompt must be text, and name at most {MOST_FILES} files.")

    def included(found: re.Match[str]) -> str:
        if part := into.file_named_by(file, found[1].strip()):
            if len(part.content) > LARGEST_FILE:
                raise ValidationError(f"{found[1]} is over 1 MB.")
            return part.companion_text(found[1]).strip()
        raise ValidationError(f"Its prompt is in {found[1]}. Import that file together with this.")

    keys = _merged(_binding(root), BUILT_IN.get(title, {}), keys, front_matter)
    instructions = prompt if own else FILE.sub(included, prompt)
    return Definition(into, file, DIALECT, title, keys, instructions.strip())


def _binding(root: Keys) -> Keys:
    """What a configuration says for all its agents."""
    switched_off = {name: is_on for name, is_on in table(root.get("tools")).items() if not is_on}
    rules = {key: value for key, value in root.items() if permissions.KEY.fullmatch(key)}
    return rules | ({"tools": switched_off} if switched_off else {})


def _merged(*layers: Keys) -> Keys:
    """A later layer's keys win. Its permissions and switches follow those before them."""
    keys: Keys = {}
    for layer in layers:
        for key, value in layer.items():
            if permissions.KEY.fullmatch(key) or (key == "tools" and isinstance(value, dict)):
                rules = [each._asdict() for each in permissions.parsed(key, value)]
                name = permissions.SWITCHES if key == "tools" else "permission"
                keys[name] = [*keys.get(name, ()), *rules]
            else:
                keys[key] = value
    return keys


DIALECT = Dialect(
    client="OpenCode",
    tools=permissions.TOOLS,
    server_tool=lambda _: None,
    telltale_keys=frozenset({"permission", "maxSteps", "disable"}),
    passes_on_other_keys=True,
)
