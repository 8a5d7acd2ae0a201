"""Saving and deleting rules. Each audit row holds the whole rule, so the log is its history."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db.models import Q, QuerySet

from agentsettings.common.errors import Conflict, NotFound
from agentsettings.common.text import derive_slug
from agentsettings.common.validation import require_storable_fields
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import Project, Workspace
from agentsettings.workspaces.services.teams import find_team
from profiles.models import Profile, StoredRule
from profiles.models.rules import TERMS, Origin
from profiles.policy.rules import Rule, RuleError
from profiles.policy.rules.rule import MOST_RULES, TEAM_PREFIX
from profiles.policy.starter import STARTER_RULES

# Addresses below /rules that are not a rule's.
RESERVED_NAMES = {"replay"}
SLUG_IN_NAME = 40

Owner = TypeVar("Owner", Project, Profile)


class RuleAction(audit.Action):
    CREATED = "rule.created", "created rule"
    UPDATED = "rule.updated", "updated rule"
    DELETED = "rule.deleted", "deleted rule"


def rules_of(workspace: Workspace) -> QuerySet[StoredRule]:
    return workspace.rules.select_related("project", "profile")


def rules_over(profile: Profile) -> QuerySet[StoredRule]:
    """Its own, and those for every profile. Some may hold in only one project."""
    return rules_of(profile.workspace).filter(Q(profile=None) | Q(profile=profile))


def rules_left_to_teams(workspace: Workspace) -> QuerySet[StoredRule]:
    return workspace.rules.filter(approver__startswith=TEAM_PREFIX)


def rule_named(actor: Actor, name: str) -> StoredRule:
    if rule := rules_of(actor.workspace).filter(name=name.lower()).first():
        return rule
    raise NotFound(f"There is no rule “{name}”.")


def rule_drafted(actor: Actor, values: Mapping[str, Any]) -> StoredRule:
    """Valid, but not saved. `project` is a name and `profile` a slug, as in `as_json`."""
    return _revise(StoredRule(workspace=actor.workspace), values)


def rule_create(actor: Actor, values: Mapping[str, Any], *, origin: str = "") -> StoredRule:
    with writing(actor, Right.MANAGE):
        rule = rule_drafted(actor, values)
        rule.origin = origin
        if actor.workspace.rules.count() >= MOST_RULES:
            raise Conflict(f"A workspace may have {MOST_RULES:,} rules. Delete or combine some.")
        _save(actor.user.email, rule, before=None)
    return rule


def rule_update(
    actor: Actor, name: str, values: Mapping[str, Any], *, origin: str = ""
) -> StoredRule:
    """Changes only the fields in `values`. The name may be one of them."""
    with writing(actor, Right.MANAGE):
        rule = rule_named(actor, name)
        before = rule.as_json()
        if _revise(rule, values).as_json() != before:
            rule.origin = origin
            _save(actor.user.email, rule, before)
    return rule


def rule_delete(actor: Actor, name: str) -> None:
    with writing(actor, Right.MANAGE):
        rule = rule_named(actor, name)
        _record(actor.user.email, rule, rule.as_json(), None)
        rule.delete()


def rules_delete_with(actor: Actor, owner: Profile | Project) -> None:
    """Its deletion would take them anyway, but would leave no record of what they said."""
    for name in owner.rules.values_list("name", flat=True):
        rule_delete(actor, name)


def rules_follow_team_rename(actor: Actor, old: str, new: str) -> None:
    for rule in actor.workspace.rules.filter(approver=TEAM_PREFIX + old):
        rule_update(actor, rule.name, {"approver": TEAM_PREFIX + new}, origin=rule.origin)


def rules_copy(actor: Actor, rules: Iterable[StoredRule], to: Profile) -> None:
    for rule in rules:
        stem = rule.name.removeprefix(f"{rule.profile.slug}-") if rule.profile else rule.name
        name = free_name(actor.workspace, f"{to.slug[:SLUG_IN_NAME]}-{stem}")
        rule_create(actor, rule.as_json() | {"name": name, "profile": to.slug}, origin=rule.origin)


def free_name(workspace: Workspace, wanted: str) -> str:
    return derive_slug(
        wanted, fallback="rule", taken=lambda name: workspace.rules.filter(name=name).exists()
    )


def sync_starter_rules(workspace: Workspace) -> None:
    """Gives each starter rule once, and brings those that nobody has changed up to this release."""
    given = Workspace.objects.get(pk=workspace.pk).starter_rules_given
    shipped = {rule.name: _terms_of(rule) for rule in STARTER_RULES}
    for rule in workspace.rules.filter(origin=Origin.STARTER, name__in=shipped):
        if rule.terms() != shipped[rule.name]:
            before = rule.as_json()
            audit.assign(rule, shipped[rule.name])
            _save("system", rule, before)
    if not (new := [name for name in shipped if name not in given]):
        return
    taken = set(workspace.rules.values_list("name", flat=True))
    added = StoredRule.objects.bulk_create(
        StoredRule(workspace=workspace, origin=Origin.STARTER, **shipped[name])
        for name in new
        if name not in taken
    )
    for rule in added if given else ():  # The first set is part of the workspace, as built-ins are.
        _record("system", rule, None, rule.as_json())
    Workspace.objects.filter(pk=workspace.pk).update(starter_rules_given=[*given, *new])


def _revise(rule: StoredRule, values: Mapping[str, Any]) -> StoredRule:
    """Sets the values as the policy spells them. Errors are keyed by the rule's own fields."""
    try:
        parsed = Rule.from_json({**rule.as_json(), **values})
    except RuleError as error:
        field, _, key = error.field.partition(".")
        message = f"{key}: {error.message}" if key else error.message
        raise ValidationError({field or NON_FIELD_ERRORS: message}) from None
    audit.assign(rule, _terms_of(parsed))
    if parsed.team:
        if (team := find_team(rule.workspace, parsed.team)) is None:
            raise ValidationError({"approver": f"There is no team “{parsed.team}”."})
        rule.approver = TEAM_PREFIX + team.name
    rule.project = _scope("project", rule.workspace.projects.all(), name=parsed.project)
    rule.profile = _scope("profile", rule.workspace.profiles.all(), slug=parsed.profile)
    require_storable_fields(rule)
    return rule


def _scope(kind: str, rows: QuerySet[Owner], **lookup: str) -> Owner | None:
    """A name that does not resolve is refused. It never falls back to the whole workspace."""
    [(column, name)] = lookup.items()
    found = rows.filter(**{column: name.lower()}).first() if name else None
    if name and found is None:
        raise ValidationError({kind: f"There is no {kind} “{name}”."})
    return found


def _terms_of(rule: Rule) -> dict[str, Any]:
    return {name: value for name, value in rule.as_json().items() if name in TERMS}


def _save(by: str, rule: StoredRule, before: dict[str, Any] | None) -> None:
    if rule.name in RESERVED_NAMES:
        raise ValidationError({"name": f"The name “{rule}” is reserved."})
    if rule.workspace.rules.filter(name=rule.name).exclude(pk=rule.pk).exists():
        raise ValidationError({"name": f"There is already a rule “{rule}”."})
    rule.save()
    _record(by, rule, before, rule.as_json())


def _record(
    by: str, rule: StoredRule, before: dict[str, Any] | None, after: dict[str, Any] | None
) -> None:
    action = RuleAction.CREATED if before is None else RuleAction.UPDATED
    sides = {side: terms for side, terms in {"before": before, "after": after}.items() if terms}
    audit.record_in(
        rule.workspace,
        by,
        action if after else RuleAction.DELETED,
        rule,
        sides,
        profile_id=rule.profile_id,
    )
