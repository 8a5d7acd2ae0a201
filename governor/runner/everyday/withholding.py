"""What a session tells the server of a call: what it names, and never the text that it carries.

The machine has judged the whole call before any of it is withheld.
"""

import hmac
import json
import posixpath
import secrets
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from agentsettings.common.autonomy import Effect
from agentsettings.common.depth import TOO_DEEP, is_too_deep
from governor.protocol.native import Asked, Question
from profiles.policy import Verdict, grants
from profiles.policy.arguments import ROOTED, WORD, Named, named_in, plain_path
from profiles.policy.footprint import OUTSIDE, SHELL, UNKNOWN, WEB, Command, Footprint
from profiles.policy.native import footprint_as_json, footprint_from_json
from profiles.policy.rules import Mode, Rule
from profiles.policy.rules.checks import PATHS, command_pattern
from profiles.policy.rules.facts import drops_data
from profiles.policy.rules.paths import Place
from profiles.policy.shell.programs import read_call, table
from profiles.policy.shell.redacting import NAME, PLACE, redacted, redacted_sql, withheld_text

# The server never has it, so it cannot test a guess at what was withheld.
KEY = secrets.token_bytes(32)
# The last word of an argument's name, if its value says which thing a call is about.
NAMING = {
    *("name", "id", "number", "slug", "owner", "org", "organization", "user", "username"),
    *("repo", "repository", "branch", "ref", "sha", "base", "head", "tag", "version"),
    *("project", "team", "channel", "database", "schema", "table", "collection", "bucket"),
    *("cluster", "namespace", "region", "environment", "service", "server", "tool"),
    *("action", "method", "operation", "kind", "type", "state", "status"),
}


def withheld(question: Question, rules: Iterable[Rule], verdict: Verdict | None = None) -> Question:
    """With the machine's `verdict`, the gateway asks whatever it can still see of the call."""
    tool, arguments = question["tool"], question["arguments"]
    footprint = footprint_from_json(question["footprint"])
    if tool == SHELL:
        command, kept, hidden = redacted(str(arguments["command"]))
        arguments = arguments | {"command": command}
        kept |= _words_in(rules)
        commands = dict.fromkeys(_only(kept, each) for each in footprint.commands)
        texts = {part for text in hidden for part in text.split("/") if not NAME.fullmatch(part)}
        reads = (path for path in footprint.reads if texts.isdisjoint(path.split("/")))
        footprint = replace(footprint, commands=tuple(commands), reads=tuple(reads))
    elif tool.startswith(f"{OUTSIDE}."):
        arguments = withheld_arguments(tool, arguments, rules)
        footprint = _without_text_taken_for_paths(footprint, question["arguments"], arguments)
    elif tool == WEB:
        arguments = withheld_arguments(tool, arguments, ())
    told: Question = {
        "tool": tool,
        "arguments": arguments,
        "footprint": footprint_as_json(footprint),
        "can_prompt": question["can_prompt"],
    }
    if change := question.get("change"):
        told["change"] = withheld_text(len(change))
    if verdict and verdict.effect is Effect.ASK:
        told["digest"] = _digest([question["arguments"], question["footprint"], change])
        told["asked"] = Asked(
            rule=verdict.rule,
            rule_name=verdict.rule_name,
            remedy=verdict.remedy,
            approver=verdict.approver.value,
            by_level=verdict.by_level,
            by_rule=verdict.by_rule,
            pauses=verdict.pauses,
        )
        if verdict.teams:
            told["asked"]["teams"] = list(verdict.teams)
    return told


def withheld_arguments(
    tool: str, arguments: Mapping[str, Any], rules: Iterable[Rule]
) -> dict[str, Any]:
    """Of an MCP tool's arguments, its paths, addresses and names, and what a rule looks at.

    Each other value becomes its size and a digest, so an approval covers only this very call.
    Raises ValueError if they are too deep to be judged.
    """
    if is_too_deep(arguments):
        raise ValueError(TOO_DEEP)
    sieve = _Sieve([rule for rule in rules if rule.mode is not Mode.OFF and _covers(rule, tool)])
    return {key: sieve.shown(value, (key,))[0] for key, value in arguments.items()}


class _Sieve:
    def __init__(self, rules: list[Rule]) -> None:
        conditions = [each for rule in rules for each in (rule.when, rule.unless)]
        names = [
            name for each in conditions for name in (*dict(each.arguments), each.read_only_sql)
        ]
        self.inspected = [_parts(name) for name in names if name]
        self.path_checks = [c for each in conditions for c in each.by_subject.get(PATHS, ())]

    def shown(self, value: Any, keys: tuple[str, ...], depth: int = 0) -> tuple[Any, bool]:
        """What stands for the value, and whether any of it is left."""
        if isinstance(value, dict):
            items = {k: self.shown(each, (*keys, k), depth + 1) for k, each in value.items()}
            names_files = bool(named_in({keys[-1]: dict.fromkeys(value)}).paths)
            if names_files or any(is_left for _, is_left in items.values()):
                # In a table of translations, say, the keys are text too.
                return {
                    key if names_files or is_left or NAME.fullmatch(key) else _marker(key): each
                    for key, (each, is_left) in items.items()
                }, True
        elif isinstance(value, list):
            listed = [self.shown(each, keys, depth + 1) for each in value]
            if any(is_left for _, is_left in listed):
                return [each for each, _ in listed], True
        else:
            named = named_in({keys[-1]: value})
            if self.identifies(value, keys, named, is_outermost=depth == 0):
                return value, True
            if keys == ("sql",) and isinstance(value, str):
                return f"{redacted_sql(value)} [digest {_digest(value)}]", True
            # Rules still see that it leads somewhere, however long or odd it is.
            if named.paths or named.hosts:
                start = "/" if named.paths else f"https://{_bracketed(named.hosts[0] or '')}/"
                return start + _marker(value).replace(" ", "-"), True
        return value if value in ("", [], {}, None) else _marker(value), False

    def identifies(
        self, value: Any, keys: tuple[str, ...], named: Named, *, is_outermost: bool
    ) -> bool:
        if any(_is_among(name, _parts(".".join(keys))) for name in self.inspected):
            return True
        last_word = "".join(WORD.findall(keys[-1])[-1:]).lower()
        is_naming = last_word in NAMING or last_word.removesuffix("s") in NAMING
        if not isinstance(value, str):
            return is_outermost or is_naming or bool(named.paths or named.hosts)
        if is_outermost and drops_data(keys[0], value):
            return True
        if named.paths:
            # A `source` is as often a line of code as it is a file.
            could_be_text = not named_in({keys[-1]: "a\nb"}).paths
            is_plain = not could_be_text or NAME.fullmatch(value) or ROOTED.match(value)
            place = Place(plain_path(named.paths[0] or value))
            is_checked = any(check.fits(place) for check in self.path_checks)
            return is_checked or bool(is_plain and PLACE.fullmatch(value))
        if named.hosts:
            return bool(PLACE.fullmatch(value)) and " " not in value.strip()
        return is_naming and bool(NAME.fullmatch(value))


def _marker(value: Any) -> str:
    size = len(value if isinstance(value, str) else json.dumps(value))
    return f"{withheld_text(size)[:-1]}, digest {_digest(value)}]"


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _covers(rule: Rule, tool: str) -> bool:
    """We may not know a stored tool's tier, so a rule for any tier counts."""
    tiers = () if tool.startswith(f"{OUTSIDE}.") else (*grants.TIER_GRANTS.values(), grants.FULL)
    keys = (key.removeprefix("mcp:") for key in rule.keys)
    return any(key in tiers or fnmatchcase(tool.lower(), key) for key in keys)


def _parts(name: str) -> list[str]:
    return [part for part in name.casefold().split(".") if part != "*" and not part.isdecimal()]


def _is_among(wanted: list[str], parts: list[str]) -> bool:
    rest = iter(parts)
    return all(part in rest for part in wanted)


def _without_text_taken_for_paths(
    footprint: Footprint, whole: Mapping[str, Any], shown: Mapping[str, Any]
) -> Footprint:
    texts = set(named_in(whole).paths) - set(named_in(shown).paths)
    ends = {posixpath.basename(plain_path(text)) for text in texts if text}
    reads = (path for path in footprint.reads if posixpath.basename(path.rstrip("/")) not in ends)
    return replace(footprint, reads=tuple(reads))


def _words_in(rules: Iterable[Rule]) -> set[str]:
    """A word that a rule spells out is no news to the server."""
    patterns = [text for rule in rules for text in (*rule.when.commands, *rule.unless.commands)]
    return {w for c in map(command_pattern, patterns) for w in (c.program, *c.words, *c.flags)}


def _only(kept: Collection[str], command: Command) -> Command:
    """A footprint also lists what a here-document or a script that was just written would run."""
    call = read_call([command.program, *command.words])
    is_named = any(word.rpartition("/")[2] == command.program for word in kept)
    program = command.program if is_named or table().knows(command.program) else UNKNOWN
    # A push names its remote and branches even when the line does not.
    is_push = (program, *call.subcommands) == ("git", "push")
    known = {*call.subcommands, *(option.name for option in call.program.options.values())}
    words = tuple(w if is_push or w in kept or w in known else UNKNOWN for w in command.words)
    flags = frozenset(f for f in command.flags if len(f) == 2 or f in known or _spelled(f, kept))
    is_whole = (program, words, flags) == (command.program, command.words, command.flags)
    folder = command.folder if any(command.folder in word for word in ("", *kept)) else UNKNOWN
    is_known = command.is_known and is_whole
    return replace(
        command, program=program, words=words, flags=flags, folder=folder, is_known=is_known
    )


def _spelled(flag: str, kept: Collection[str]) -> bool:
    """`find -name` is listed as `--name`."""
    return flag in kept or flag[1:] in kept


def _digest(value: Any) -> str:
    return hmac.new(KEY, json.dumps(value, sort_keys=True).encode(), "sha256").hexdigest()[:24]
