"""The `permissions` in Claude Code's settings, as rules.

A checkout's file speaks for that checkout, so its rules go to the project of that name. An `allow`
lifts a question that the workspace chose to ask, so it arrives switched off.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.checkouts import CLIENT_FOLDER
from agentsettings.common.errors import Conflict
from agentsettings.common.masks import mask
from agentsettings.common.text import derive_slug, one_line
from agentsettings.workspaces.access import Actor
from capabilities.tools import RESERVED_SERVER_NAMES
from profiles.formats.claude.specifiers import CONDITIONS, NATIVE_OF, pattern_for
from profiles.formats.mcp.drafts import BUILT_IN_NAMES
from profiles.formats.mcp.files import parse
from profiles.formats.notes import Cosmetic, mentioning, naming
from profiles.formats.reading import (
    Destination,
    Draft,
    Format,
    Kind,
    Outcome,
    Skipped,
    Source,
    Status,
    Unread,
)
from profiles.formats.sources import SourceFile
from profiles.models.rules import Origin
from profiles.policy.rules import Rule, RuleError
from profiles.policy.rules.rule import MOST_PATTERNS
from profiles.rules import services

FILE_NAME = re.compile(r"(.+[.-])?settings(\.\w+)*\.json", re.IGNORECASE)
LOADED_NAME = re.compile(r"(managed-)?settings(\.local)?\.json")
EFFECTS = ("deny", "ask", "allow")
ENTRY = re.compile(r"(?P<tool>[\w*-]+)\s*(\((?P<specifier>.*)\))?")
# To limit one of these, the native tool that does its work is limited. To allow one is not enough.
PART_OF = {"glob": "read", "grep": "read", "ls": "read", "multiedit": "edit"}
PART_OF |= {"notebookedit": "edit", "notebookread": "read", "powershell": "shell"}
# Whole tools that a rule knows by their arguments: the native tool, the argument, and its values.
BY_ARGUMENT = {
    "webfetch": ("web", "$names", ["url", "urls"]),
    "websearch": ("web", "$names", ["query"]),
    **dict.fromkeys(["task", "agent"], ("other", "name", ["Agent", "Task"])),
}
PIPED_DOWNLOAD = re.compile(r"(curl|wget)[ :*]*\|[ *]*(sudo )?(ba|z)?sh[ :*]*")
GLOBBED_COMMAND = re.compile(r"\w[\w.+-]*( [\w@%+=:,./~*-]+)+")
NOT_RULES = {
    "hooks": "Its hooks are not imported, so what they block is not blocked here.",
    "env": "Its env is not imported.",
    "sandbox": "Its sandbox is not imported. Rules on paths and hosts set up the sandbox here.",
    "defaultMode": "Its defaultMode is not imported. The autonomy level decides that here.",
    "additionalDirectories": "Its additionalDirectories are not imported, so none is opened.",
}
LOOKS = {"$schema", "statusLine", "theme", "spinnerTipsEnabled", "companyAnnouncements"}
MOST_ENTRIES, MOST_NAMED, RULE_ROOM = 2_000, 12, 8_000


@dataclass(frozen=True)
class Home:
    """Where a settings file holds."""

    stem: str
    """How the names of its rules start."""
    project: str | None = None
    folder: str = ""
    """Within the checkout."""
    is_loaded: bool = True
    """Whether Claude Code reads it there for the whole checkout. If not, it may be a sample."""
    is_managed: bool = False


@dataclass
class Translation:
    """One list of entries. Those for one tool and one condition share a rule."""

    effect: str
    home: Home
    servers: dict[str, str]
    values: defaultdict[tuple[str, str], dict[str, None]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    """By a native tool and a condition's key. Whole tools are under two empty strings."""
    broader: list[str] = field(default_factory=list)
    unsaid: list[str] = field(default_factory=list)

    def take(self, entry: str) -> None:
        found = ENTRY.fullmatch(entry) if mask(entry, by_name=False) == entry else None
        said = found and self._said(entry, found["tool"], (found["specifier"] or "").strip())
        if said and said[1] and _is_valid(self._rule("check", *said)):
            self.values[said[0]] |= dict.fromkeys(said[1])
        else:
            self.unsaid.append(entry)

    def rules(self) -> Iterator[dict[str, Any]]:
        for subject, values in self.values.items():
            label = "-".join(filter(None, subject)).replace("$", "") or "tools"
            for number, some in enumerate(_in_lists(list(values)), 1):
                suffix = f"-{number}" if number > 1 else ""
                yield self._rule(f"{self.home.stem}-{self.effect}-{label}{suffix}", subject, some)

    def _said(self, entry: str, tool: str, spec: str) -> tuple[tuple[str, str], list[str]] | None:
        limits, lower = self.effect != "allow", tool.lower()
        native = NATIVE_OF.get(lower) or (PART_OF.get(lower) if limits else None)
        if spec not in {"", "*", ":*", "domain:*"}:
            return self._narrowed(entry, native, spec) if native else None
        if lower.startswith("mcp__"):
            return ("", ""), self._server_tools(tool)
        if lower in BY_ARGUMENT:
            native, argument, values = BY_ARGUMENT[lower]
            return (native, argument), values
        if native:
            self.broader += [entry] if lower in PART_OF else []
            return ("", ""), [f"native.{native}"]
        if tool == "*":
            return (("", ""), ["*"]) if limits else None
        return None if lower in PART_OF or "*" in tool else (("other", "name"), [tool])

    def _narrowed(self, entry: str, native: str, spec: str) -> tuple[tuple[str, str], list[str]]:
        limits = self.effect != "allow"
        if limits and native == "shell" and PIPED_DOWNLOAD.fullmatch(spec):
            return (native, "does"), ["run-download"]
        pattern = pattern_for(native, spec, denies=limits)
        if pattern is None and limits and native == "shell":
            pattern = _around_wildcards(spec)
        if pattern and limits and native == "shell" and "*" not in spec:
            self.broader.append(entry)
        if pattern and self.home.folder and re.match(r"/(?!/)", pattern):
            pattern = f"/{self.home.folder}{pattern}"
        return (native, CONDITIONS[native]), [pattern] if pattern else []

    def _server_tools(self, entry: str) -> list[str]:
        title, _, tool = entry[len("mcp__") :].partition("__")
        if "*" in title or not title:
            return []
        name = self.servers.get(title) or derive_slug(title, fallback="server")
        here = [f"{name}-imported"] if name in BUILT_IN_NAMES else [name]
        if self.effect != "allow":  # Also a preset of that name, and a server added by hand.
            here += [*({name} - RESERVED_SERVER_NAMES), f"outside.{title}"]
        return [f"{server}.{tool or '*'}" for server in dict.fromkeys(here)]

    def _rule(self, name: str, subject: tuple[str, str], values: list[str]) -> dict[str, Any]:
        native, key = subject
        is_argument = key in {"name", "$names"}
        when = {"arguments": {key: values}} if is_argument else {key: values}
        mode = "off" if self.effect == "allow" else "enforce" if self.home.is_loaded else "watch"
        return {
            "name": name,
            "effect": self.effect,
            "tools": [f"native.{native}"] if native else values,
            "when": when if native else {},
            "reason": "It comes from the permissions in Claude Code's settings.",
            "approver": "person" if self.effect == "ask" else "admin",
            "mode": mode,
            "project": self.home.project,
        }


def recognises(file: SourceFile) -> bool:
    folder = file.location.parent.name
    is_named = FILE_NAME.fullmatch(file.location.name) or (
        folder == "managed-settings.d" and file.suffix == ".json"
    )
    is_another_clients = folder != ".claude" and CLIENT_FOLDER.fullmatch(folder)
    has_settings = re.search(rb'"(permissions|hooks)"', file.content.replace(b"\0", b""))
    return bool(is_named and has_settings and not is_another_clients)


def read(source: Source, into: Destination) -> Iterator[Draft | Unread]:
    document = parse(source.file)
    permissions = document.get("permissions", {}) if isinstance(document, dict) else None
    if not isinstance(permissions, dict):
        raise Skipped("It is not one of Claude Code's settings files.")
    home = _home_of(source.file.place, into.actor)
    notes = list(_other_settings(document, permissions))
    lists = {effect: _entries(permissions, effect) for effect in EFFECTS}
    effects = [e for e in EFFECTS if lists[e] or _earlier(into.actor, f"{home.stem}-{e}")]
    if not effects:
        raise Skipped("It has no permissions to make rules of.", *notes)

    for effect in effects:
        translation, name = Translation(effect, home, into.servers), f"{home.stem}-{effect}"
        for entry in lists[effect]:
            translation.take(entry)
        rules = list(translation.rules())
        notes += _notes(translation, lists[effect], has_rules=bool(rules))
        if rules or _earlier(into.actor, name):
            needs = [(Kind.PROJECT, home.project)] if home.project else []
            yield Draft(name, partial(_save, into.actor, name, rules), notes, needs)
            notes = []
        elif effect == "allow":
            yield Unread(Kind.RULE, name, Skipped(*reversed(notes)))
        if translation.unsaid and effect != "allow":
            problem = f"No rule can say {_some(translation.unsaid)}. Write a rule by hand."
            yield Unread(Kind.RULE, name, ValidationError(problem))


def _home_of(place: PurePosixPath, actor: Actor) -> Home:
    stem = derive_slug(re.sub(r"\.claude|settings|\.json$", " ", str(place)), fallback="claude")
    folders = place.parts[1:-1]
    if len(stem) > 32 or folders not in {(), (".claude",)}:
        stem = f"{stem[:23]}-{zlib.crc32(str(place).encode()):08x}"
    is_named_so = bool(LOADED_NAME.fullmatch(place.name)) or len(place.parts) == 1
    if "managed-settings" in str(place):
        is_loaded = folders == ("managed-settings.d",) or (is_named_so and not folders)
        return Home(stem, is_loaded=is_loaded, is_managed=True)
    checkout = place.parts[0].lower() if len(place.parts) > 1 else None
    projects = list(actor.workspace.projects.values_list("name", "repository"))
    named = [name for name, _ in projects if name == checkout] or [
        name
        for name, repository in projects
        if re.split(r"[/:]", repository.lower().rstrip("/"))[-1].removesuffix(".git") == checkout
    ]
    folder = "/".join(folders[:-1]) if folders[-1:] == (".claude",) else ""
    project = named[0] if len(named) == 1 else None
    return Home(stem, project, folder, is_loaded=is_named_so and folders in {(), (".claude",)})


def _entries(permissions: dict[str, Any], effect: str) -> list[str]:
    entries = permissions.get(effect) or []
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        raise ValidationError(f"permissions.{effect} must be a list of texts.")
    if len(entries) > MOST_ENTRIES:
        raise ValidationError(f"permissions.{effect} has more than {MOST_ENTRIES:,} entries.")
    return [one_line(entry) for entry in entries if entry.strip()]


def _around_wildcards(command: str) -> str | None:
    """`git push * --force` as `git push --force`: a rule already looks past other words."""
    command = command.removesuffix(":*")
    if not GLOBBED_COMMAND.fullmatch(command):
        return None
    program, first, *rest = command.split()
    words = [word.strip("*") if re.match(r"\*?-", word) else word for word in [first, *rest]]
    named = [word for word in words if word != "*"]
    # A pattern's first operand must lead, so a wildcard before one stays.
    keeps_lead = first == "*" and any(not word.startswith("-") for word in named)
    return " ".join([program, *(["*"] if keeps_lead else []), *named])


def _is_valid(rule: dict[str, Any]) -> bool:
    try:
        Rule.from_json(rule)
    except RuleError:
        return False
    return True


def _in_lists(values: list[str]) -> Iterator[list[str]]:
    """As many as one rule holds."""
    size = MOST_PATTERNS
    while max(len("".join(values[n : n + size])) for n in range(0, len(values), size)) > RULE_ROOM:
        size //= 2
    return (values[n : n + size] for n in range(0, len(values), size))


def _other_settings(document: dict[str, Any], permissions: dict[str, Any]) -> Iterator[str]:
    rest = {key: value for key, value in (document | permissions).items() if value not in ([], {})}
    if rest.get("defaultMode") == "default":
        del rest["defaultMode"]
    yield from (note for key, note in NOT_RULES.items() if key in rest)
    said = {"permissions", "mcpServers", *EFFECTS, *NOT_RULES, *LOOKS}
    yield from naming("Other settings are not imported", (key for key in rest if key not in said))


def _notes(translation: Translation, entries: list[str], *, has_rules: bool) -> Iterator[str]:
    home, allows = translation.home, translation.effect == "allow"
    if has_rules and home.project:
        yield Cosmetic(f"It holds in the project “{home.project}”.")
    elif has_rules and not home.is_managed:
        yield "No project is named after its checkout, so it holds in all. Narrow it under Rules."
    if has_rules and allows:
        yield Cosmetic("It is off until you set it to Enforce, since it spares people a question.")
    elif has_rules and not home.is_loaded:
        yield "It only watches, since Claude Code would not load the file under that path."
    if broader := [entry for entry in translation.broader if not _also_starred(entry, entries)]:
        yield f"A rule covers more than these entries do: {_some(broader)}."
    if allows and translation.unsaid:
        yield f"Left out, since a rule would allow more: {_some(translation.unsaid)}."


def _also_starred(entry: str, entries: list[str]) -> bool:
    return any(f"{entry[:-1]}{star})" in entries for star in (" *", ":*", "*"))


def _some(entries: list[str]) -> str:
    """Claude Code saves each command that a person allowed, with any token that was in it."""
    named = ", ".join(mask(entry)[:80] for entry in entries[:MOST_NAMED])
    return named + (f" and {len(entries) - MOST_NAMED} more" if entries[MOST_NAMED:] else "")


def _earlier(actor: Actor, name: str) -> dict[str, Any]:
    """The rules that an import made of this list, by name."""
    ours = rf"{re.escape(name)}-(tools|(shell|read|edit|web|other)-[a-z]+)(-\d+)?"
    alike = services.rules_of(actor.workspace).filter(name__startswith=name)
    return {rule.name: rule for rule in alike if re.fullmatch(ours, rule.name)}


def _save(actor: Actor, name: str, rules: list[dict[str, Any]]) -> Outcome:
    """A rule that someone has changed is theirs. An import neither undoes nor extends it."""
    earlier = _earlier(actor, name)
    status, added, changed = Status.UPDATED if earlier else Status.CREATED, [], []
    for rule in rules:
        wanted = services.rule_drafted(actor, rule).as_json()
        if (existing := earlier.pop(wanted["name"], None)) is None:
            added.append(services.rule_create(actor, wanted, origin=Origin.IMPORT).name)
        elif existing.origin != Origin.IMPORT:
            if any(existing.as_json()[key] != wanted[key] for key in ("tools", "when")):
                raise _changed_here(existing.name)
        elif existing.as_json() != wanted:
            changed.append(existing.name)
            services.rule_update(actor, existing.name, wanted, origin=Origin.IMPORT)
    for existing in earlier.values():
        if existing.origin != Origin.IMPORT:
            raise _changed_here(existing.name)
        services.rule_delete(actor, existing.name)
    return status if added or changed or earlier else Status.UNCHANGED, [
        *mentioning("Adds the rules", added),
        *mentioning("Replaces the rules", changed),
        *mentioning("Removes the rules", earlier),
    ]


def _changed_here(name: str) -> Conflict:
    return Conflict(
        f"The file differs from the rule “{name}”, which someone has changed here. "
        "Edit that rule, or delete it and import again."
    )


FORMAT = Format(Kind.RULE, recognises, read, shares=True)
