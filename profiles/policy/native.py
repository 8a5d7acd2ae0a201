"""The CLI's own tools, and those of servers that a developer added: what their calls would do."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from capabilities.tools import Tier, Tool
from profiles.policy.arguments import host_of, named_in, path_in, plain_path
from profiles.policy.footprint import (
    EDIT,
    OTHER,
    OUTSIDE,
    READ,
    SHELL,
    WEB,
    Command,
    Deed,
    Footprint,
)
from profiles.policy.machine import Machine
from profiles.policy.shell import analyse

TIERS = {READ: Tier.READ, WEB: Tier.READ, OTHER: Tier.READ, EDIT: Tier.OPS, SHELL: Tier.OPS}
OUTSIDE_TOOL = re.compile(rf"{OUTSIDE}\.[!-\-/-~]{{1,100}}\.[!-~]{{1,200}}")
ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
# The most that a footprint holds, counting every word, path and host.
MOST_ENTRIES, MOST_CHARACTERS = 20_000, 1_000_000
USUAL_DATA_DIRECTORY = "~/.local/share/agentsettings/"
TOO_MUCH = "it names more than can be checked"


def tool_named(name: str) -> Tool:
    """Raises ValueError for a name that is neither `native.*` nor `outside.<server>.<tool>`."""
    if name in TIERS:
        return Tool(name, TIERS[name], native=name.partition(".")[2])
    if OUTSIDE_TOOL.fullmatch(name):
        return Tool(name, Tier.OPS, native=OUTSIDE)
    raise ValueError(f"Name one of {', '.join(TIERS)}, or {OUTSIDE}.<server>.<tool>.")


def is_the_clis_own(tool: Tool) -> bool:
    """False for the tools of a stored server, even one that is called `native` or `outside`."""
    return bool(tool.native)


def footprint_of(tool_name: str, arguments: Mapping[str, Any], machine: Machine) -> Footprint:
    found = _named_by(tool_name, arguments, machine)
    reads, writes = (_with_usual_names(each, machine) for each in (found.reads, found.writes))
    found = replace(found, reads=reads, writes=writes)
    if _is_too_large(found):
        found = Footprint(doubts=(TOO_MUCH,))
    return replace(found, home=machine.home, checkout=machine.checkout)


def footprint_as_json(footprint: Footprint) -> dict[str, Any]:
    """Without the keys that are empty."""
    written = {
        "commands": [_command_as_json(command) for command in footprint.commands],
        **{key: list(getattr(footprint, key)) for key in ("reads", "writes", "hosts", "doubts")},
        "home": footprint.home,
        "checkout": footprint.checkout,
    }
    return {key: value for key, value in written.items() if value}


def footprint_from_json(given: Any) -> Footprint:
    """Raises ValueError. A key that we do not know could hide something, so it is refused."""
    given = _shaped(given, Footprint(), "footprint")
    footprint = Footprint(
        commands=tuple(map(_command_from_json, given.get("commands", ()))),
        reads=_texts(given, "reads"),
        writes=_texts(given, "writes"),
        hosts=_texts(given, "hosts"),
        doubts=_texts(given, "doubts"),
        home=given.get("home", ""),
        checkout=given.get("checkout", ""),
    )
    if _is_too_large(footprint):
        raise ValueError("The footprint is too large.")
    return footprint


def _named_by(tool_name: str, arguments: Mapping[str, Any], machine: Machine) -> Footprint:
    if tool_name == SHELL:
        if isinstance(command := arguments.get("command"), str):
            return analyse(command, machine)
        return Footprint(doubts=("its command is not text",))
    if tool_name in {READ, EDIT}:
        given = _listed(arguments, "path")
        if not all(isinstance(path, str) for path in given):
            return Footprint(doubts=("its path is not text",))
        if len(given) > MOST_ENTRIES:
            return Footprint(doubts=(TOO_MUCH,))
        paths = _resolved(given, machine)
        return Footprint(reads=paths) if tool_name == READ else Footprint(writes=paths)
    if tool_name == WEB:
        addresses = [
            each.strip() if isinstance(each, str) else "" for each in _listed(arguments, "url")
        ]
        files = filter(None, map(path_in, addresses))
        return Footprint(reads=_resolved(files, machine), hosts=tuple(map(host_of, addresses)))
    if tool_name == OTHER:
        return Footprint()
    # We cannot tell whether an outside tool reads its paths or writes them.
    named = named_in(arguments)
    if len(named.paths) > MOST_ENTRIES:
        return Footprint(doubts=(TOO_MUCH,))
    # An empty path stands for a value of the wrong type, which no rule's `unless` excuses.
    paths = _resolved((p.replace("\\", "/") for p in named.paths if p), machine)
    # To most tools, `/` is the top of a repository or a site, and not the whole disk.
    paths = tuple(plain_path(path) if path == "/" else path for path in paths)
    paths += ("",) if None in named.paths else ()
    return Footprint(reads=paths, hosts=tuple(dict.fromkeys(h or "" for h in named.hosts)))


def _listed(arguments: Mapping[str, Any], name: str) -> list[Any]:
    """The values of `path` and `paths`, or of `url` and `urls`."""
    given = (arguments.get(name), arguments.get(f"{name}s"))
    lists = (each if isinstance(each, list) else [each] for each in given if each is not None)
    return [value for each in lists for value in each]


def _resolved(paths: Iterable[str], machine: Machine) -> tuple[str, ...]:
    """Each path as it was named and where it leads, with what it matches if it is a glob."""
    found: dict[str, None] = {}
    for given in paths:
        if len(found) > MOST_ENTRIES:
            break
        path = given if machine.directory.startswith("/") else given.replace("\\", "/")
        if path == "~" or path.startswith("~/"):
            path = machine.home + path[1:]
        elif not ABSOLUTE.match(path):
            path = f"{machine.directory}/{path}"
        matches = machine.expand(path) if re.search(r"[*?\[]", given) else None
        for each in (path, *(matches or ())):
            # `link/..` leads somewhere else than it reads, so links are followed before tidying.
            for spelling in (each, machine.real_path(each)):
                tidy = posixpath.normpath(spelling).replace("//", "/")
                is_folder = machine.is_folder(tidy) or (
                    given.endswith("/") and not machine.is_file(tidy)
                )
                found[tidy.rstrip("/") + "/" if is_folder else tidy] = None
    return tuple(found)


def _with_usual_names(paths: tuple[str, ...], machine: Machine) -> tuple[str, ...]:
    """Rules name the home, our data and a client's folder from `~/`, wherever they really are."""
    usual = {**dict(machine.moved), machine.real_path(machine.home): machine.home}
    if data := machine.data_directory:
        by_default = machine.home + USUAL_DATA_DIRECTORY.strip("~").rstrip("/")
        usual |= {data: by_default, machine.real_path(data): by_default}
    found = list(paths)
    for folder, name in usual.items():
        below = [path for path in paths if _is_in(path, folder)]
        if folder != machine.checkout and _is_in(machine.checkout, folder):
            below = [path for path in below if not _is_in(path, machine.checkout)]
        found += (name + path[len(folder) :] for path in below)
    return tuple(dict.fromkeys(found))


def _is_in(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def _is_too_large(footprint: Footprint) -> bool:
    texts = [*footprint.reads, *footprint.writes, *footprint.hosts, *footprint.doubts]
    for command in footprint.commands:
        texts += [command.program, *command.words, *command.flags]
    size = sum(map(len, texts)) + len(footprint.home) + len(footprint.checkout)
    return len(texts) > MOST_ENTRIES or size > MOST_CHARACTERS


def _command_as_json(command: Command) -> dict[str, Any]:
    usual = vars(Command(""))
    changed = {key: value for key, value in vars(command).items() if value != usual[key]}
    lists = {
        "words": list(command.words),
        "flags": sorted(command.flags),
        "does": sorted(deed.value for deed in command.does),
    }
    return {"program": command.program} | {k: lists.get(k, value) for k, value in changed.items()}


def _command_from_json(given: Any) -> Command:
    given = _shaped(given, Command(""), "command")
    words, deeds = _texts(given, "words"), _texts(given, "does")
    if not set(deeds) <= set(Deed) or not 0 <= given.get("loose_words", 0) <= len(words):
        raise ValueError("A command in the footprint is not valid.")
    sets = {"flags": frozenset(_texts(given, "flags")), "does": frozenset(map(Deed, deeds))}
    return replace(Command(""), **{**given, "words": words, **sets})


def _shaped(given: Any, model: Footprint | Command, what: str) -> dict[str, Any]:
    """Checks that each key is one of the model's, with a value of the same sort."""
    if not isinstance(given, dict):
        raise ValueError(f"A {what} must be an object.")
    for key, value in given.items():
        if key not in vars(model):
            raise ValueError(f"A {what} has no {str(key)[:60]!r}.")
        usual = vars(model)[key]
        if isinstance(usual, tuple | frozenset):
            is_valid = isinstance(value, list | tuple) and len(value) <= MOST_ENTRIES
        else:
            is_valid = type(value) is type(usual)
        if not is_valid:
            raise ValueError(f"The {key} of a {what} is not valid.")
    return given


def _texts(given: dict[str, Any], key: str) -> tuple[str, ...]:
    if not all(isinstance(each, str) for each in given.get(key, ())):
        raise ValueError(f"The {key} in a footprint must be text.")
    return tuple(given.get(key, ()))
