"""Every kind of thing that a workspace's configuration holds, and reading a folder of them."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.errors import explain
from agentsettings.workspaces.models import Workspace
from governor.configuration.stored import library, profiles, servers, triggers, workflows, workspace
from governor.configuration.things import Key, Thing, ThingKind
from profiles.formats.native.folders import is_document
from profiles.formats.reading import Kind, claim
from profiles.formats.sources import SourceFile

# Each comes after what it refers to. Things are saved in this order, and deleted in reverse.
KINDS: list[ThingKind[Any]] = [
    library.Models(),
    library.Presets(),
    library.Scripts(),
    workspace.Teams(),
    servers.Servers(),
    profiles.Profiles(),
    workspace.Projects(),
    library.Skills(),
    profiles.Rules(),
    profiles.Overlays(),
    profiles.Cases(),
    workflows.Workflows(),
    triggers.Schedules(),
    triggers.Automations(),
    triggers.EvaluationSchedules(),
    workspace.Caps(),
    workspace.Channels(),
    workspace.Settings(),
]


@dataclass(frozen=True)
class Problem:
    path: str
    message: str


def read_things(files: Iterable[SourceFile]) -> tuple[list[Thing], list[Problem]]:
    """In the order in which to save them. Files that belong to no document are passed over."""
    things: dict[Key, Thing] = {}
    problems = []
    left = [file for file in files if not file.is_litter]
    for kind in KINDS:
        sources, left = claim(left, partial(is_document, kind.name), owns_folder=True)
        found = []
        for source in sources:
            try:
                found.append(kind.read(source))
            except ValidationError as error:
                problems.append(Problem(source.file.path, explain(error)))
        # The new default goes first, so that the old one may be disabled.
        for thing in sorted(found, key=lambda each: not each.values.get("default")):
            if (first := things.setdefault(thing.key, thing)) is not thing:
                problems.append(Problem(thing.path, f"{first.path} defines “{thing.name}” too."))
    unknown = "This release knows no such kind of file. Check its name, or upgrade Agent Settings."
    problems += [Problem(f.path, unknown) for f in left if f.path.endswith(".agentsettings.json")]
    problems += _contradictions(things)
    # A profile may keep a model that is retired, but cannot choose one.
    return sorted(things.values(), key=lambda each: each.values.get("retired", False)), problems


def things_in(workspace: Workspace, only: Collection[Key] | None = None) -> list[Thing]:
    """What an export would say now."""
    kinds = None if only is None else {kind for kind, _ in only}
    return [
        kind.as_thing(row)
        for kind in KINDS
        if kinds is None or kind.name in kinds
        for name, row in kind.rows(workspace).items()
        if only is None or (kind.name, name) in only
    ]


def is_whole(things: Iterable[Thing]) -> bool:
    """Only then does a thing's absence say anything. One profile's export is not, nor 0.1.0's."""
    return any(thing.kind.name is Kind.WORKSPACE for thing in things)


def _contradictions(things: dict[Key, Thing]) -> Iterator[Problem]:
    of_profiles = [thing for thing in things.values() if thing.kind.name is Kind.PROFILE]
    defaults = [thing for thing in of_profiles if thing.values["default"]]
    for thing in defaults[1:]:
        yield Problem(thing.path, f"{defaults[0].path} is the workspace default too.")

    own = {thing.name: thing for thing in of_profiles if not thing.values["built_in"]}
    rules = {name: thing for (kind, name), thing in things.items() if kind is Kind.RULE}
    for thing in rules.values():
        if holder := own.get(thing.values.get("profile", "")):
            yield Problem(thing.path, f"Move this rule into the “rules” of {holder.path}.")
    for thing in own.values():
        for name in (rule["name"] for rule in thing.values.get("rules", ())):
            if name in rules:
                yield Problem(thing.path, f"{rules[name].path} has a rule “{name}” too.")
            rules[name] = thing
