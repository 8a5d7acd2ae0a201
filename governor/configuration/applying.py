"""Plan and apply. Both save the files through the usual services, and a plan then rolls back.

The workspace is locked only while the things that differ are saved. Reading the files, finding
those things, replaying rules and asking DNS all happen outside the lock.
"""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from django.core.exceptions import ValidationError
from django.db import transaction

from agentsettings.common.configuration import LOCK_FILE
from agentsettings.common.errors import Conflict, explain
from agentsettings.web.connections import stepping_aside
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import Scope
from capabilities.mcps.client.addresses import reaches_host
from capabilities.mcps.trust import without_lookups
from governor.configuration import reports
from governor.configuration.fingerprints import History, read_lock
from governor.configuration.kinds import is_whole, read_things
from governor.configuration.reports import Remark, Report
from governor.configuration.saving import Saving, folder_of, read, unwanted
from profiles.formats.reading import Kind
from profiles.formats.sources import SourceFile

UNCHANGED = "Nothing to change. The workspace matches the files."


@dataclass(frozen=True)
class Options:
    prune: bool = False
    allow_widening: bool = False
    force: bool = False
    commit: str = ""


def plan(actor: Actor, files: list[SourceFile], *, prune: bool = False) -> Report:
    """It looks up no address: a file could put a secret in a host's name, and so send it out."""
    actor.require_role(Right.MANAGE)
    actor = replace(actor, scope=Scope.ADMIN)
    saving = _Attempt(actor, files, Options(prune)).make(keeps=False)
    report = replace(saving.report(), detail=UNCHANGED)
    report.replays = reports.replays(actor, saving.rules_before, saving.rules_after)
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
    saving = _Attempt(actor, files, options).make(keeps=True)
    report = replace(saving.report(), detail=UNCHANGED, commit=options.commit)
    if report.errors:
        report.status = "refused"
        report.detail = "Nothing was changed, because not everything can be applied."
    elif needs := " and ".join(_flags_needed(report, options)):
        report.status, report.detail = "refused", f"Nothing was changed. To go ahead, add {needs}."
        if saving.is_out_of_date and not options.force:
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
    """Reads and checks the files, and decides whether what was saved from them is kept."""

    def __init__(self, actor: Actor, files: list[SourceFile], options: Options) -> None:
        self.actor, self.workspace, self.options = actor, actor.workspace, options
        things, problems = read_things(files)
        self.errors = [Remark(each.path, each.message) for each in problems]
        note = f"Applied from{f' commit {options.commit}' if options.commit else ' files'}"
        self.wanted = {thing.key: replace(thing, note=note) for thing in things}
        self.lock = self._lock_in(files)
        self.history = History(self.workspace, self.lock)
        self.present = read(self.workspace)
        self._check(files)

    def make(self, *, keeps: bool) -> Saving:
        """With `keeps`, it commits if nothing stands in the way.

        If saving meets an unknown address, it rolls back, looks that up and saves again.
        """
        saving = self._new_saving()
        if self.errors:
            saving.found.errors = self.errors
            return saving
        differing = [
            thing
            for key, thing in self.wanted.items()
            if key not in self.present or not thing.matches(self.present[key])
        ]
        addresses: dict[str, bool] = {}
        while differing or (self.options.prune and unwanted(self.present, self.wanted)):
            with without_lookups(addresses) as unknown, writing(self.actor, Right.MANAGE):
                self._renew_history()
                saving.save(differing, self.history)
                is_clear = not (saving.found.errors or _flags_needed(saving.found, self.options))
                goes_ahead = keeps and is_clear and bool(saving.changed)
                if goes_ahead and not unknown:
                    self._record(saving)
                    return saving
                transaction.set_rollback(True)
            self.workspace.refresh_from_db()
            if not goes_ahead:
                break
            with stepping_aside():
                addresses |= {url: reaches_host(url) for url in unknown}
            saving = self._new_saving()
        if keeps and not (saving.changed or saving.found.errors):
            with writing(self.actor, Right.MANAGE, changes_access=False):
                self._renew_history()
                self.history.remember(saving.after, self.wanted)
        return saving

    def _new_saving(self) -> Saving:
        return Saving(self.actor, self.wanted, self.present, prunes=self.options.prune)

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
                self.errors = [Remark(file.path, f"It belongs in {kind}s/NAME/. {advice}")]
                return
        if not (self.wanted or self.errors):
            self._fail(".", "There is no configuration here. Give the folder that export wrote.")
        if not self.options.prune or self.errors:
            return
        if not is_whole(self.wanted.values()):
            self._fail(".", "--prune needs a whole export, and this has no workspaces/settings/.")
        holding = {str(p) for file in files if not file.is_litter for p in file.location.parents}
        holding -= set(map(folder_of, self.wanted.values()))
        for key in unwanted(self.present, self.wanted):
            document = self.present[key].folder.source.file.location
            if str(document.parent) in holding:
                advice = "Put that back, or delete the whole folder."
                self._fail(str(document.parent), f"It has files, but no {document.name}. {advice}")

    def _fail(self, path: str, message: str) -> None:
        self.errors.append(Remark(path, message))

    # With the lock

    def _renew_history(self) -> None:
        """Things that matched are not read again, so two applies at once could leave a mixture."""
        earlier, self.history = self.history, History(self.workspace, self.lock)
        if self.history.applied != earlier.applied:
            raise Conflict("Other files were applied meanwhile. Nothing was changed. Try again.")

    def _record(self, saving: Saving) -> None:
        self.history.remember(saving.after, {*self.wanted, *saving.changed})
        detail = {
            "commit": self.options.commit,
            "changed": [" ".join(key) for key in saving.changed],
            "widened": [gain for each in saving.found.widens for gain in each.gains],
            "forced": [each.path for each in saving.found.conflicts],
        }
        audit.record(self.actor, WorkspaceAction.FILES_APPLIED, self.workspace, detail)
