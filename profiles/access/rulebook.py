"""A workspace's rules, compiled. Each process keeps them until one of them is saved or deleted."""

from functools import lru_cache
from typing import NamedTuple

from django.db.models import Sum

from agentsettings.workspaces.models import Workspace
from profiles.models import StoredRule
from profiles.models.rules import TERMS
from profiles.policy.rules import Rule, RuleSet

MAX_CACHED_WORKSPACES = 64


class Scope(NamedTuple):
    """Where a rule applies. None is everywhere."""

    profile_id: int | None
    project_id: int | None


class Rulebook:
    def __init__(self, entries: list[tuple[Scope, Rule]]) -> None:
        self.entries = entries
        self.profile_ids = {scope.profile_id for scope, _ in entries} - {None}
        self.project_ids = {scope.project_id for scope, _ in entries} - {None}
        self._sets: dict[Scope, RuleSet] = {}

    def for_run(self, profile_id: int | None, project_id: int | None) -> RuleSet:
        """Profiles and projects with no rules of their own share one set."""
        key = Scope(
            profile_id if profile_id in self.profile_ids else None,
            project_id if project_id in self.project_ids else None,
        )
        if key not in self._sets:
            self._sets[key] = RuleSet(
                tuple(
                    rule
                    for scope, rule in self.entries
                    if scope.profile_id in (None, key.profile_id)
                    and scope.project_id in (None, key.project_id)
                )
            )
        return self._sets[key]


def rulebook_of(workspace: Workspace) -> Rulebook:
    return rulebook_and_pause(workspace)[0]


def rulebook_and_pause(workspace: Workspace) -> tuple[Rulebook, str]:
    """Both as they are now, in one query, however long ago `workspace` was read."""
    row = Workspace.objects.filter(pk=workspace.pk).values_list("pause_reason")
    if not (found := list(row.annotate(Sum("rules__stamp")))):
        return Rulebook([]), "This workspace has been deleted."
    [(reason, stamp)] = found
    try:
        return _compiled(workspace.pk, stamp or 0), reason
    except _Outdated:
        return rulebook_and_pause(workspace)


class _Outdated(Exception):
    """A write came between reading the stamps and reading the rules, so nothing is cached."""


@lru_cache(MAX_CACHED_WORKSPACES)
def _compiled(workspace_id: int, stamp: int) -> Rulebook:
    stored = StoredRule.objects.filter(workspace=workspace_id)
    rows = list(stored.values("stamp", "profile", "project", *TERMS))
    if sum(row.pop("stamp") for row in rows) != stamp:
        raise _Outdated
    return Rulebook(
        [(Scope(row.pop("profile"), row.pop("project")), Rule.from_json(row)) for row in rows]
    )
