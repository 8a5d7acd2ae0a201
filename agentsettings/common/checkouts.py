"""Choosing, from all that a checkout holds, the files that an import can use.

The command chooses before it uploads, so that nothing else leaves the machine. The server chooses
among a zip's files. Paths here start with the checkout's name, as in `shop/src/AGENTS.md`.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from pathspec import GitIgnoreSpec

from agentsettings.common.skill_files import CREDENTIAL_PATH, LITTER, MAX_FILE_BYTES, MB

# The Import page uses the patterns that are plain strings, so JavaScript must read them too.
# All of them ignore case.
TOOLING = r"(^|/)(\.git|\.venv|node_modules|__pycache__|\.claude/worktrees)$"
NOT_ITS_OWN = (
    r"(^|/)(vendor(ed)?|third[_-]party|site-packages|bower_components|pods|venv|\.tox|\.terraform"
    r"|_*fixtures_*|testdata)$"
)
OWNS_FOLDER = r"(^|/)(skill\.md|[a-z]+\.agentsettings\.json)$"
PROSE = r"\.(md|mdc|txt)$"
INSTRUCTIONS = (
    r"(^|/)((agents|claude|gemini|qwen)(\.local|\.override)?\.md|\.(cursor|windsurf|cline)rules"
    r"|([^/]+\.|copilot-)instructions\.md|[^/]+\.mdc)$"
)
CANDIDATES = [
    # A file's path, and what it must contain.
    (INSTRUCTIONS, ""),
    (r"\.(agent|chatmode)\.md$|\.agent-profile\.json$|/system\.(md|template)$", ""),
    (r"/((sub)?agents?|chatmodes|\.?(cline)?rules|instructions|steering)/.*\.md$", ""),
    (
        r"\.md$",
        r"^[\ufeff\ufffd\s]*---[^\n]*\n((?!---)[^\n]*\n){0,500}?"
        r"(name|\w*tools|mode|permission\w*|readonly|applyTo|globs|alwaysApply|paths) *:",
    ),
    (r"/(\.?mcp|[^/]*[._-]mcp|mcp[._-]config|claude_desktop_config|opencode)\.json[c5]?$", ""),
    (r"\.json[c5]?$", r'"(mcpServers|mcp_servers|onlyTools|onlySkills)"\s*:|"tauritavern[".]'),
    (r"mcp[^/]*(/[^/]*){0,2}\.json[c5]?$", r'"(command|servers)"\s*:|"type"\s*:\s*"(http|sse)"'),
    (r"settings(\.\w+|\.d/[^/]+)?\.json$", r'"(permissions|mcp|hooks)"\s*:'),
    (r"/profiles/[^/]+/config\.json$", r'^\W*"(enabled|model|theme|actions)"'),
    (r"/agents/[^/]+/profile\.json$", ""),
    (r"/profile\.json$", r'"(systemPrompt|instructionScopes|thinking|timeoutMinutes)"\s*:'),
    (r"\.toml$", r"\[\s*(mcp_servers|agents)\b|developer_instructions"),
    (r"[/._-]rules\.ya?ml$", "effect"),
    (r"\.json$", '"chara_card_v'),
    (r"/(characters|cards)/[^/]+\.png$", r"tEXt(chara|ccv3)"),
]
BESIDE_A_PROMPT = r"^((config|profile)\.json|avatar\.\w+|.+\.md)$"
"""What llms.py and supi keep in the folder of a SYSTEM.md or SYSTEM.template."""

CLIENT_FOLDER = re.compile(
    r"\.(agents?|claude|cline|clinerules|codex|cursor|gemini|github|kiro|opencode|pi|qwen|roo"
    r"|vscode|windsurf)"
)
COMMAND = re.compile(r"\.prompt\.md$|/(commands?|prompts)/.*\.(md|toml)$", re.IGNORECASE)
REFERENCE = re.compile(
    r"""(?:(?<!\S)@|"prompt"\s*:\s*"\{file:|_file\s*=\s*["'])([\w./-]+\.(?:mdc?|txt|toml))\b"""
)
USUAL_IN_A_SKILL = r"^(skill\.md|scripts|references?|assets|licen[cs]e.*)$"
NOT_A_TOP_SKILLS = re.compile(rf"{CLIENT_FOLDER.pattern}|\.mcp\.json|opencode\.jsonc?")
"""Beside a SKILL.md at the top of a checkout, these are still the checkout's."""
EXPORTS_EXTRAS = re.compile(r".*\.agentsettings\.schema\.json|agentsettings\.lock")

NEVER_SEARCHED = "This folder is never searched."
VENDORED = "It holds other people's code or test data. To import from it, choose it by itself."
IGNORED = "A .gitignore names it."
MAY_BE_SECRET = "It may hold credentials."
TOO_LARGE = f"It is over {MAX_FILE_BYTES // MB} MB."
A_COMMAND = "A command or a saved prompt. A person calls those by name, and nothing here does that."
A_COPY = "A copy of something else in this import."
UNRELATED = "Not a kind of file that can be imported."

MOST_IGNORES, MOST_STARS, DEEPEST, NAMED_ONE_BY_ONE = 1000, 3, 64, 3


@dataclass(frozen=True)
class File:
    path: str
    size: int
    read: Callable[[], bytes]
    executable: bool | None = None

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


Listing = Callable[[str], tuple[list[File], list[str]]]
"""The files in a folder, and the paths of the folders in it."""
Ignores = list[tuple[str, GitIgnoreSpec]]


@dataclass
class Choice:
    files: dict[str, File] = field(default_factory=dict)
    owners: dict[str, str] = field(default_factory=dict)
    """For each path in a folder that is imported whole, the folder's main file."""
    mains: dict[str, str] = field(default_factory=dict)
    """The same, for each such folder."""
    passed_over: dict[str, str] = field(default_factory=dict)
    """Why, by the path of a file or a folder."""
    left_out: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """By a folder's main file, what the folder holds that was not chosen."""
    unrelated: dict[str, File] = field(default_factory=dict)

    def report(self, top: str) -> Iterator[tuple[str, list[str]]]:
        """The paths that were passed over, with notes. Unrelated files are counted by folder."""
        yield from ((path, [cause]) for path, cause in self.passed_over.items())
        by_folder = defaultdict(list)
        for path in self.unrelated:
            if COMMAND.search(path):
                yield path, [A_COMMAND]
                continue
            first, is_folder, _ = path.removeprefix(f"{top}/").partition("/")
            by_folder[f"{top}/{first}" if is_folder else top].append(path)
        for folder, paths in by_folder.items():
            if len(paths) <= NAMED_ONE_BY_ONE:
                yield from ((path, [UNRELATED]) for path in paths)
            else:
                yield folder, [UNRELATED, _counted(paths)]

    def pass_over_later(self, path: str, cause: str) -> None:
        """For what only the disk or the zip knows, such as where a link leads."""
        above = (self.mains.get(str(folder)) for folder in PurePosixPath(path).parents)
        self.pass_over(path, cause, next(filter(None, above), None))

    def losses(self) -> dict[str, str]:
        """By a folder's main file, the note on what was left out of that folder."""
        listed = {main: ", ".join(paths) for main, paths in self.left_out.items() if paths}
        return {main: f"Passed over: {paths}." for main, paths in listed.items()}

    def pass_over(self, path: str, cause: str, owner: str | None) -> None:
        self.files.pop(path, None)
        self.passed_over[path] = cause
        if owner and cause != NEVER_SEARCHED:
            self.left_out[owner].append(path.removeprefix(f"{posixpath.dirname(owner)}/"))


def choose(top: str, listing: Listing, *, in_repository: bool = False) -> Choice:
    search = _Search(listing, [f"{top}/"] if in_repository else [])
    search.folder(top, ignores=[], owner=None)
    search.follow_references()
    return search.choice


def matches(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text, re.IGNORECASE))


class _Search:
    def __init__(self, listing: Listing, repositories: list[str]) -> None:
        self.listing, self.repositories, self.choice = listing, repositories, Choice()
        self.prompted: set[str] = set()
        """The folders that have a SYSTEM.md or SYSTEM.template."""

    def folder(self, path: str, ignores: Ignores, owner: str | None) -> None:
        files, folders = self.listing(path)
        names = {file.name: file for file in files}
        if {"SYSTEM.MD", "SYSTEM.TEMPLATE"} & set(map(str.upper, names)):
            self.prompted.add(path)

        main = next((file for file in files if matches(OWNS_FOLDER, file.name)), None)
        if main:
            self.choice.mains[path] = main.path
        entries = [*names, *map(posixpath.basename, folders)]
        if ".git" in entries:
            self.repositories.append(f"{path}/")
        # A published package may still carry the .gitignore that named its own contents.
        if ".gitignore" in names and (
            main or owner or f"{path}/".startswith((*self.repositories,))
        ):
            ignores = [*ignores, (f"{path}/", _ignore_spec(names[".gitignore"]))]
        not_its = self._not_the_skills(main, entries) if main and "/" not in path else set()

        def owner_of(entry: str) -> str | None:
            return main.path if main and posixpath.basename(entry) not in not_its else owner

        # People often ignore a client's whole folder, and still mean the skills in it.
        own_ignores = [each for each in ignores if not (main and _is_ignored(main.path, [each]))]
        for file in files:
            self._file(file, own_ignores, owner_of(file.path))
        for folder in folders:
            if cause := _reason_to_stay_out(folder, own_ignores, owner_of(folder)):
                self.choice.pass_over(folder, cause, owner_of(folder))
            else:
                self.folder(folder, own_ignores, owner_of(folder))

    def follow_references(self) -> None:
        """Adds the texts that chosen files include, such as `@docs/style.md` in a CLAUDE.md."""
        choice = self.choice
        waiting = [file for path, file in choice.files.items() if path not in choice.owners]
        while waiting and choice.unrelated:
            file = waiting.pop()
            for relative in REFERENCE.findall(file.read().decode(errors="replace")):
                path = posixpath.normpath(f"{posixpath.dirname(file.path)}/{relative}")
                if path in choice.unrelated and choice.unrelated[path].size <= MAX_FILE_BYTES:
                    choice.files[path] = choice.unrelated.pop(path)
                    waiting.append(choice.files[path])

    def _not_the_skills(self, main: File, entries: list[str]) -> set[str]:
        """A skill that is a repository's top folder takes only the usual and what it mentions."""
        checkouts = set(filter(NOT_A_TOP_SKILLS.fullmatch, entries))
        is_repository = checkouts or ".git" in entries
        if not is_repository or main.name.lower() != "skill.md" or main.size > MAX_FILE_BYTES:
            return set()
        text = main.read().decode(errors="replace")
        unmentioned = [
            name
            for name in entries
            if (name if "." in name else f"{name}/") not in text
            and not matches(USUAL_IN_A_SKILL, name)
        ]
        self.choice.left_out[main.path] += [name for name in unmentioned if name[0] != "."]
        return checkouts | set(unmentioned)

    def _file(self, file: File, ignores: Ignores, owner: str | None) -> None:
        path = file.path
        if LITTER.fullmatch(name := file.name.lower()) or EXPORTS_EXTRAS.fullmatch(name):
            return
        if matches(CREDENTIAL_PATH, path):
            self.choice.pass_over(path, MAY_BE_SECRET, owner)
        elif owner and _is_ignored(path, ignores):
            self.choice.pass_over(path, IGNORED, owner)
        elif not (owner or self._is_candidate(file)):
            self.choice.unrelated[path] = file
        elif file.size > MAX_FILE_BYTES:
            self.choice.pass_over(path, TOO_LARGE, owner)
        else:
            self.choice.files[path] = file
            if owner:
                self.choice.owners[path] = owner

    def _is_candidate(self, file: File) -> bool:
        folder = posixpath.dirname(file.path).removesuffix("/memory")
        if folder in self.prompted and matches(BESIDE_A_PROMPT, file.name):
            return True
        if not matches(r"(\.(mdc?|json[c5]?|toml|ya?ml|png|template)|rules)$", file.name):
            return False  # Most files, quickly.
        needed = [content for path, content in CANDIDATES if matches(path, f"/{file.path}")]
        if "" in needed or not needed or file.size > MAX_FILE_BYTES:
            return "" in needed
        content = file.read()
        text = content.replace(b"\0", b"").decode(errors="replace")  # UTF-16 has many NULs.
        return any(matches(pattern, text) for pattern in needed)


def _reason_to_stay_out(folder: str, ignores: Ignores, owner: str | None) -> str | None:
    if matches(TOOLING, folder) or folder.endswith("/__MACOSX") or folder.count("/") > DEEPEST:
        return NEVER_SEARCHED
    is_a_clients = not owner and any(map(CLIENT_FOLDER.fullmatch, folder.split("/")))
    if is_a_clients:
        return None
    if not owner and matches(NOT_ITS_OWN, folder) and "/skills/" not in folder:
        return VENDORED
    return IGNORED if _is_ignored(f"{folder}/", ignores) else None


def _ignore_spec(file: File) -> GitIgnoreSpec:
    """A line with many wildcards could take for ever to match, so it is left out."""
    text = file.read().decode("utf-8-sig", "replace") if file.size <= MB else ""
    patterns: list[Any] = []
    for line in text.splitlines()[:MOST_IGNORES]:
        if len(re.findall(r"\*+", line.removeprefix("**/").removesuffix("/**"))) <= MOST_STARS:
            with suppress(ValueError, re.error):
                patterns += GitIgnoreSpec.from_lines([line], backend="simple").patterns
    return GitIgnoreSpec(patterns, backend="simple")


def _is_ignored(path: str, ignores: Ignores) -> bool:
    """The nearest .gitignore that has anything to say decides."""
    said = (spec.check_file(path.removeprefix(base)).include for base, spec in reversed(ignores))
    return next((verdict for verdict in said if verdict is not None), False)


def _counted(paths: list[str]) -> str:
    suffixes = Counter(posixpath.splitext(path)[1].lower() or "other" for path in paths)
    commonest = ", ".join(f"{count:,} {suffix}" for suffix, count in suffixes.most_common(3))
    return f"{len(paths):,} files{', such as' if len(suffixes) > 3 else ':'} {commonest}."
