"""One pass at saving what differs from the files and pruning the rest, and what it changed."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from time import monotonic
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from agentsettings.common.errors import Refusal, TooLarge, explain
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import AuditEvent, Workspace
from agentsettings.workspaces.models.audit import TOOL_CALLED
from capabilities.mcps.presets import PRESETS
from capabilities.skills.services import shipped_skills
from governor.configuration import losses, reports, widening
from governor.configuration.fingerprints import History
from governor.configuration.kinds import is_whole, things_in
from governor.configuration.reports import Change, Gains, Remark, Report
from governor.configuration.things import Key, Thing, Values
from governor.learning.models import RolloutStatus
from profiles.access.changes import noticing
from profiles.formats.reading import Kind
from profiles.models import SETTINGS, Profile
from profiles.rules.services import rules_of
from profiles.services.built_ins import BUILT_INS

# While agents are at work. On SQLite their calls wait for the lock, and give up after 30 seconds.
LOCK_SECONDS = 10
RECENT, RECENT_EVENTS = timedelta(minutes=5), 1000
# Pruning more things than this, and more than half of all, looks like a slip.
FEW = 10

Things = dict[Key, Thing]


def read(workspace: Workspace, only: Collection[Key] | None = None) -> Things:
    return {thing.key: thing for thing in things_in(workspace, only)}


def unwanted(things: Things, wanted: Things) -> list[Key]:
    return [key for key, thing in things.items() if key not in wanted and thing.kind.can_be_deleted]


def folder_of(thing: Thing) -> str:
    return str(thing.folder.source.file.location.parent)


class Saving:
    """Until `save` is called, it reports that nothing changed."""

    def __init__(self, actor: Actor, wanted: Things, present: Things, *, prunes: bool) -> None:
        self.actor, self.workspace, self.prunes = actor, actor.workspace, prunes
        self.wanted, self.present = wanted, present
        self.found = Report()
        self.before, self.after = dict(present), dict(present)
        self.rules_before: dict[str, Values] = {}
        self.rules_after: dict[str, Values] = {}
        self.changed: list[Key] = []
        self.is_out_of_date = False

    def save(self, differing: list[Thing], history: History) -> None:
        """The caller holds the workspace's lock, and then commits or rolls back."""
        self.deadline = monotonic() + LOCK_SECONDS if _agents_are_at_work() else None
        reached = self._reached_by(differing)
        self.before = self._refreshed(self.present, reached)
        self.rules_before, rollouts = self._rules(), self._with_rollouts()
        with noticing(self.actor) as noticed:
            self._save_each(differing)
            self.after = self._refreshed(self.before, reached)
            if self.prunes and not self.found.errors:
                self._prune()
        self.rules_after = self._rules()
        self.changed = [
            key
            for key in {**self.wanted, **self.before, **self.after}
            if self.before.get(key) != self.after.get(key)
        ]
        self.found.widens = [Gains(*group) for group in noticed.groups] + list(self._other_gains())
        self.found.conflicts += self._conflicts(history)
        for slug in sorted(rollouts - self._with_rollouts()):
            self.found.notes.append(Remark(f"profiles/{slug}", "This ends its rollout."))

    def report(self) -> Report:
        report = replace(self.found, changes=[self._describe(key) for key in self.changed])
        if not (self.prunes or report.errors) and is_whole(self.wanted.values()):
            kept = "It has no file, and stays. --prune would delete or reset it."
            report.notes += [Remark(self._path(k), kept) for k in unwanted(self.after, self.wanted)]
        return report

    def _reached_by(self, differing: list[Thing]) -> set[Key]:
        """Saving a thing can also take the default, or a rule, from another."""
        rules = {name for thing in differing for name in _rules_in(thing)}
        reached = {thing.key for thing in differing}
        for key, thing in self.present.items():
            is_pruned = self.prunes and key not in self.wanted
            if is_pruned or thing.values.get("default") or rules.intersection(_rules_in(thing)):
                reached.add(key)
            # A built-in that comes back keeps the rules, as things of their own.
            if key in reached:
                reached.update((Kind.RULE, name) for name in _rules_in(thing))
        return reached

    def _save_each(self, things: list[Thing]) -> None:
        prepared = []
        for thing in things:
            if missing := thing.secrets(self.workspace):
                advice = "Add it under Workspace → Secrets. Files never hold its value."
                for name in missing:
                    self._fail(thing.path, f"It needs the secret {name}. {advice}")
            elif self._step(thing.kind.prepare, thing):
                prepared.append(thing)
        for thing in prepared:
            self._step(thing.kind.save, thing)

    def _prune(self) -> None:
        saved, tried = self.after, set[Key]()
        while doomed := [key for key in unwanted(self.after, self.wanted) if key not in tried]:
            for key in reversed(doomed):
                self._delete(self.after[key])
            tried.update(doomed)
            self.after = self._refreshed(self.after, self._around(doomed))
        for key, thing in self.wanted.items():
            if saved.get(key) != self.after.get(key):
                self._fail(thing.path, "It names something that --prune deletes.")

    def _delete(self, thing: Thing) -> None:
        path, is_reset = self._path(thing.key), _ships(thing.key)
        effects = [] if is_reset else losses.deleted_with(thing)
        is_precious = not is_reset and losses.holds_peoples_things(thing)
        if self._step(thing.kind.delete, thing) and effects:
            remarks = self.found.conflicts if is_precious else self.found.notes
            remarks.append(Remark(path, f"Deleted with it: {', '.join(effects)}."))

    def _around(self, doomed: list[Key]) -> set[Key]:
        """Those things, any that mention one of them, and the rules that they leave behind."""
        names = {name.partition("/")[2] or name for _, name in doomed}
        rules = (name for key in doomed for name in _rules_in(self.after[key]))
        mentioning = (k for k, thing in self.after.items() if _mentions(thing.values, names))
        return {*doomed, *mentioning, *((Kind.RULE, name) for name in rules)}

    def _step(self, step: Callable[[Actor, Thing], list[str] | None], thing: Thing) -> bool:
        """A step that fails is undone, and the rest go on, so that one report has every error."""
        if self.deadline and monotonic() > self.deadline:
            raise TooLarge(
                f"Nothing was changed. This would hold up agents for over {LOCK_SECONDS} seconds. "
                "Change fewer things at once, or wait until no agent has worked for five minutes."
            )
        try:
            with transaction.atomic():
                notes = step(self.actor, thing) or []
        except (ValidationError, Refusal) as error:
            self._fail(thing.path, explain(error))
            return False
        self.found.notes += [Remark(self._path(thing.key), note) for note in notes]
        return True

    def _other_gains(self) -> Iterator[Gains]:
        for key in self.changed:
            old, new = (
                side[key].values if key in side else None for side in (self.before, self.after)
            )
            if gains := list(widening.gains_of_thing(self.actor, key, old, new)):
                yield Gains([" ".join(key)], gains)
        added = self.after.keys() - self.before.keys()
        slugs = {name for kind, name in added if kind is Kind.PROFILE and name not in BUILT_INS}
        for slug, gains in widening.gains_of_new_profiles(self.actor, slugs):
            if gains:
                yield Gains([f"the new profile {slug}"], gains)

    def _conflicts(self, history: History) -> Iterator[Remark]:
        pruned = {key for key in self.changed if self.prunes and key not in self.wanted}
        for key in self.changed:
            if why := history.conflict(key, self.before.get(key), is_pruned=key in pruned):
                self.is_out_of_date = True
                yield Remark(self._path(key), why)
        if len(pruned) > max(FEW, len(self.before) / 2):
            yield Remark(
                ".", f"--prune would delete {len(pruned):,} of {len(self.before):,} things."
            )

    def _refreshed(self, things: Things, keys: Collection[Key]) -> Things:
        """It keeps their order, which is the one in which they may be saved."""
        now, asked = read(self.workspace, keys), set(keys)
        return {k: thing for k, thing in (things | now).items() if k in now or k not in asked}

    def _rules(self) -> dict[str, Values]:
        return {rule.name: rule.as_json() for rule in rules_of(self.workspace)}

    def _with_rollouts(self) -> set[str]:
        trying = self.workspace.profiles.filter(rollouts__status=RolloutStatus.RUNNING)
        return set(trying.values_list("slug", flat=True))

    def _describe(self, key: Key) -> Change:
        kind, name = key
        old, new = (side[key].values if key in side else None for side in (self.before, self.after))
        if kind is Kind.RULE:  # An export leaves out a starter rule, and holds its deletion.
            old, new = self.rules_before.get(name), self.rules_after.get(name)
        is_update = (old and new) or _ships(key)
        action: reports.Action = "update" if is_update else "create" if new else "delete"
        if kind is Kind.PROFILE and new and not new["built_in"] and not (old and "name" in old):
            blank = Profile().values(SETTINGS) | {"default": False, "built_in": False}
            new = {k: v for k, v in new.items() if k in (old or ()) or v != blank.get(k)}
        fields = list(reports.differences(old or {}, new)) if new else []
        return Change(action, kind, name, self._path(key), fields)

    def _path(self, key: Key) -> str:
        return folder_of(self.wanted.get(key) or self.before.get(key) or self.after[key])

    def _fail(self, path: str, message: str) -> None:
        self.found.errors.append(Remark(path, message))


def _rules_in(thing: Thing) -> Iterable[str]:
    if thing.kind.name is Kind.RULE:
        return [thing.name]
    return [rule["name"] for rule in thing.values.get("rules", ())]


def _mentions(value: Any, names: set[str]) -> bool:
    if isinstance(value, dict | list):
        inside = value.values() if isinstance(value, dict) else value
        return any(_mentions(each, names) for each in inside)
    return value in names


def _ships(key: Key) -> bool:
    """Every workspace has it, though an export holds it only if it was changed."""
    kind, name = key
    if kind is Kind.SKILL:
        return any(skill["name"] == name for skill in shipped_skills())
    if kind is Kind.MCP:
        return any(preset.name == name for preset in PRESETS)
    return kind is Kind.PROFILE and name in BUILT_INS


def _agents_are_at_work() -> bool:
    newest = AuditEvent.objects.values_list("action", "created_at")[:RECENT_EVENTS]
    return any(action == TOOL_CALLED and at > timezone.now() - RECENT for action, at in newest)
