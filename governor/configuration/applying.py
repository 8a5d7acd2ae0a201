"""Plan and apply. Both save the files through the usual services, and a plan then rolls back.

The workspace is locked only while the things that differ are saved. Reading the files, finding
those things, replaying rules and asking DNS all happen outside the lock.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from fnmatch import fnmatchcase
from time import monotonic
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from agentsettings.common.configuration import LOCK_FILE
from agentsettings.common.errors import Conflict, Refusal, TooLarge, explain
from agentsettings.web.connections import stepping_aside
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import AuditEvent, Scope
from agentsettings.workspaces.models.audit import TOOL_CALLED
from capabilities.mcps.client.addresses import reaches_host
from capabilities.mcps.presets import PRESETS
from capabilities.mcps.trust import without_lookups
from capabilities.skills.services import shipped_skills
from governor.configuration import losses, reports, widening
from governor.configuration.fingerprints import History, read_lock
from governor.configuration.kinds import is_whole, read_things, things_in
from governor.configuration.reports import Change, Gains, Remark, Report
from governor.configuration.things import Key, Thing, Values
from governor.learning.models import RolloutStatus
from profiles.access.changes import noticing
from profiles.formats.reading import Kind
from profiles.formats.sources import SourceFile
from profiles.models import SETTINGS, Profile
from profiles.rules.services import rules_of
from profiles.services.built_ins import BUILT_INS

# While agents are at work. On SQLite their calls wait for the lock, and give up after 30 seconds.
LOCK_SECONDS = 10
RECENT, RECENT_EVENTS = timedelta(minutes=5), 1000
# Pruning more things than this, and more than half of all, looks like a slip.
FEW = 10

Things = dict[Key, Thing]


@dataclass(frozen=True)
class Options:
    prune: bool = False
    allow_widening: bool = False
    force: bool = False
    commit: str = ""


def plan(actor: Actor, files: list[SourceFile], *, prune: bool = False) -> Report:
    """It looks up no address: a file could put a secret in a host's name, and so send it out."""
    actor.require_role(Right.MANAGE)
    attempt = _Attempt(replace(actor, scope=Scope.ADMIN), files, Options(prune))
    attempt.make(keeps=False)
    report = attempt.report()
    report.replays = reports.replays(attempt.actor, attempt.rules_before, attempt.rules_after)
    if report.errors:
        report.status, report.detail = "refused", "These files cannot be applied."
    elif report.changes:
        totals = ", ".join(f"{count:,} to {action}" for action, count in report.totals().items())
        needs = " and ".join(_flags_needed(report, Options()))
        report.status = "planned"
        report.detail = f"Plan: {totals}." + (f" Applying it needs {needs}." if needs else "")
    return report


def apply(actor: Actor, files: list[SourceFile], options: Options) -> Report:
    actor.require(Right.MANAGE)
    attempt = _Attempt(actor, files, options)
    attempt.make(keeps=True)
    report = attempt.report()
    if report.errors:
        report.status = "refused"
        report.detail = "Nothing was changed, because not everything can be applied."
    elif needs := " and ".join(_flags_needed(report, options)):
        report.status, report.detail = "refused", f"Nothing was changed. To go ahead, add {needs}."
        if attempt.is_out_of_date and not options.force:
            report.detail += " To keep what is in the workspace, export again and merge."
    elif report.changes:
        totals = ", ".join(f"{count:,} {action}d" for action, count in report.totals().items())
        report.status = "applied"
        report.detail = f"Applied{_of_commit(options.commit)}: {totals}."
    return report


def _flags_needed(found: Report, options: Options) -> list[str]:
    needs = {
        "--allow-widening": found.widens and not options.allow_widening,
        "--force": found.conflicts and not options.force,
    }
    return [flag for flag, is_needed in needs.items() if is_needed]


def _of_commit(commit: str) -> str:
    sha, dash, rest = commit.partition("-")
    return f" commit {sha[:12]}{dash}{rest}" if commit else ""


class _Attempt:
    def __init__(self, actor: Actor, files: list[SourceFile], options: Options) -> None:
        self.actor, self.workspace, self.options = actor, actor.workspace, options
        things, problems = read_things(files)
        self.found = Report(errors=[Remark(each.path, each.message) for each in problems])
        note = f"Applied from{f' commit {options.commit}' if options.commit else ' files'}"
        self.wanted = {thing.key: replace(thing, note=note) for thing in things}
        self.lock = self._lock_in(files)
        self.history = History(self.workspace, self.lock)
        self.present = self._read()
        self.before, self.after = dict(self.present), dict(self.present)
        self.rules_before: dict[str, Values] = {}
        self.rules_after: dict[str, Values] = {}
        self.changed: list[Key] = []
        self.is_out_of_date = False
        self._check(files)

    def make(self, *, keeps: bool) -> None:
        """With `keeps`, it commits if nothing stands in the way."""
        if self.found.errors:
            return
        differing = [
            thing
            for key, thing in self.wanted.items()
            if key not in self.present or not thing.matches(self.present[key])
        ]
        addresses: dict[str, bool] = {}
        while differing or (self.options.prune and self._unwanted(self.present)):
            with without_lookups(addresses) as unknown, writing(self.actor, Right.MANAGE):
                self._change(differing)
                is_clear = not (self.found.errors or _flags_needed(self.found, self.options))
                goes_ahead = keeps and is_clear and bool(self.changed)
                if goes_ahead and not unknown:
                    self._record()
                    return
                transaction.set_rollback(True)
            self.workspace.refresh_from_db()
            if not goes_ahead:
                break
            with stepping_aside():
                addresses |= {url: reaches_host(url) for url in unknown}
        if keeps and not (self.changed or self.found.errors):
            with writing(self.actor, Right.MANAGE, changes_access=False):
                self._renew_history()
                self.history.remember(self.after, self.wanted)

    def report(self) -> Report:
        report = replace(self.found, commit=self.options.commit)
        report.detail = "Nothing to change. The workspace matches the files."
        report.changes = [self._describe(key) for key in self.changed]
        if not (self.options.prune or report.errors) and is_whole(self.wanted.values()):
            kept = "It has no file, and stays. --prune would delete or reset it."
            report.notes += [Remark(self._path(key), kept) for key in self._unwanted(self.after)]
        return report

    # Before the lock

    def _lock_in(self, files: list[SourceFile]) -> dict[str, str] | None:
        file = next((each for each in files if each.path == LOCK_FILE), None)
        try:
            return read_lock(file) if file else None
        except ValidationError as error:
            self._fail(LOCK_FILE, explain(error))
            return None

    def _check(self, files: list[SourceFile]) -> None:
        for file in files:
            # It is a copy, or the folder is the one above or below an export.
            kind, _, suffix = file.location.name.lower().partition(".")
            is_document = suffix == "agentsettings.json" and kind in list(Kind)
            if is_document and not fnmatchcase(file.path.lower(), f"{kind}s/*/*"):
                advice = "Move it, or give the folder that export wrote."
                self.found.errors = [Remark(file.path, f"It belongs in {kind}s/NAME/. {advice}")]
                return
        if not (self.wanted or self.found.errors):
            self._fail(".", "There is no configuration here. Give the folder that export wrote.")
        if not self.options.prune or self.found.errors:
            return
        if not is_whole(self.wanted.values()):
            self._fail(".", "--prune needs a whole export, and this has no workspaces/settings/.")
        holding = {str(p) for file in files if not file.is_litter for p in file.location.parents}
        holding -= set(map(self._path, self.wanted))
        for key in self._unwanted(self.present):
            document = self.present[key].folder.source.file.location
            if str(document.parent) in holding:
                advice = "Put that back, or delete the whole folder."
                self._fail(str(document.parent), f"It has files, but no {document.name}. {advice}")

    # With the lock

    def _change(self, differing: list[Thing]) -> None:
        self.deadline = monotonic() + LOCK_SECONDS if _agents_are_at_work() else None
        self.found = Report()
        self._renew_history()
        reached = self._reached_by(differing)
        self.before = self._refreshed(self.present, reached)
        self.rules_before, rollouts = self._rules(), self._with_rollouts()
        with noticing(self.actor) as noticed:
            self._save(differing)
            self.after = self._refreshed(self.before, reached)
            if self.options.prune and not self.found.errors:
                self._prune()
        self.rules_after = self._rules()
        self.changed = [
            key
            for key in {**self.wanted, **self.before, **self.after}
            if self.before.get(key) != self.after.get(key)
        ]
        self.found.widens = [Gains(*group) for group in noticed.groups] + list(self._other_gains())
        self.found.conflicts += self._conflicts()
        for slug in sorted(rollouts - self._with_rollouts()):
            self.found.notes.append(Remark(f"profiles/{slug}", "This ends its rollout."))

    def _renew_history(self) -> None:
        """Things that matched are not read again, so two applies at once could leave a mixture."""
        earlier, self.history = self.history, History(self.workspace, self.lock)
        if self.history.applied != earlier.applied:
            raise Conflict("Other files were applied meanwhile. Nothing was changed. Try again.")

    def _reached_by(self, differing: list[Thing]) -> set[Key]:
        """Saving a thing can also take the default, or a rule, from another."""
        rules = {name for thing in differing for name in _rules_in(thing)}
        reached = {thing.key for thing in differing}
        for key, thing in self.present.items():
            is_pruned = self.options.prune and key not in self.wanted
            if is_pruned or thing.values.get("default") or rules.intersection(_rules_in(thing)):
                reached.add(key)
            if (
                key in reached
            ):  # A built-in that comes back keeps the rules, as things of their own.
                reached.update((Kind.RULE, name) for name in _rules_in(thing))
        return reached

    def _save(self, things: list[Thing]) -> None:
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
        while doomed := [key for key in self._unwanted(self.after) if key not in tried]:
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

    def _conflicts(self) -> Iterator[Remark]:
        pruned = {key for key in self.changed if self.options.prune and key not in self.wanted}
        for key in self.changed:
            if why := self.history.conflict(key, self.before.get(key), is_pruned=key in pruned):
                self.is_out_of_date = True
                yield Remark(self._path(key), why)
        if len(pruned) > max(FEW, len(self.before) / 2):
            yield Remark(
                ".", f"--prune would delete {len(pruned):,} of {len(self.before):,} things."
            )

    def _record(self) -> None:
        self.history.remember(self.after, {*self.wanted, *self.changed})
        detail = {
            "commit": self.options.commit,
            "changed": [" ".join(key) for key in self.changed],
            "widened": [gain for each in self.found.widens for gain in each.gains],
            "forced": [each.path for each in self.found.conflicts],
        }
        audit.record(self.actor, WorkspaceAction.FILES_APPLIED, self.workspace, detail)

    # Reading

    def _read(self, only: Collection[Key] | None = None) -> Things:
        return {thing.key: thing for thing in things_in(self.workspace, only)}

    def _refreshed(self, things: Things, keys: Collection[Key]) -> Things:
        """It keeps their order, which is the one in which they may be saved."""
        now, read = self._read(keys), set(keys)
        return {k: thing for k, thing in (things | now).items() if k in now or k not in read}

    def _rules(self) -> dict[str, Values]:
        return {rule.name: rule.as_json() for rule in rules_of(self.workspace)}

    def _with_rollouts(self) -> set[str]:
        trying = self.workspace.profiles.filter(rollouts__status=RolloutStatus.RUNNING)
        return set(trying.values_list("slug", flat=True))

    def _unwanted(self, things: Things) -> list[Key]:
        return [
            k for k, thing in things.items() if k not in self.wanted and thing.kind.can_be_deleted
        ]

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
        thing = self.wanted.get(key) or self.before.get(key) or self.after[key]
        return str(thing.folder.source.file.location.parent)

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
