"""What a deletion takes with it, read from the database's relations so that none is forgotten."""

from collections import defaultdict
from collections.abc import Iterator

from django import template
from django.db.models import CASCADE, SET_NULL, ManyToOneRel, Model, Q, QuerySet

# Rows that people never see by themselves. Every other model is listed.
BOOKKEEPING = {
    "gateway.Allowance", "gateway.Letter", "inbox.Enclosure",
    "runs.Assignment", "runs.Closure", "gateway.CallCount", "gateway.Charge",
    "gateway.HeldCall", "gateway.ReadWindow", "gateway.SkillReading", "runs.Exhibit",
    "learning.Rating", "learning.PullRequest",
    "learning.Arm", "learning.Watch", "profiles.Diagnostic", "profiles.SearchText", "runs.Claim",
    "runs.Spend", "runs.SpendTotal", "runs.CapNotice", "profiles.AppliedFiles",
    "workspaces.AuditChain", "workspaces.AuditSeal",
    "runs.OutputLine", "workspaces.LoginRequest", "workspaces.Removal",
    "workspaces.ScimUser_groups", "triggers.StepRun",
}  # fmt: skip
# The singular and plural, for models that pages do not call by their own name.
NAMES = {
    "triggers.Step": ("workflow step", "workflow steps"),
    "triggers.Delivery": ("webhook delivery", "webhook deliveries"),
    "capabilities.Capability": ("MCP server or skill", "MCP servers and skills"),
    "capabilities.OAuthGrant": ("sign-in to an MCP server", "sign-ins to MCP servers"),
    "triggers.SlackApp": ("Slack connection", "Slack connections"),
    "triggers.SlackLink": ("linked Slack account", "linked Slack accounts"),
    "learning.Evaluation": ("golden-set audit", "golden-set audits"),
    "learning.Case": ("golden case", "golden cases"),
    "learning.Result": ("audit result", "audit results"),
    "learning.Observation": (
        "outcome in the governor's record",
        "outcomes in the governor's record",
    ),
    "inbox.Channel": ("notification channel", "notification channels"),
    "inbox.Delivery": ("unsent notification", "unsent notifications"),
    "profiles.ActiveProfile": ("person's active profile", "people's active profiles"),
    "profiles.Overlay": ("project's or person's overlay", "overlays of projects and people"),
    "profiles.PersonalProfile": ("personal profile", "personal profiles"),
    "profiles.CatalogEntry": ("added or edited model", "added or edited models"),
    "profiles.ProfilePermission": ("permission to run a profile", "permissions to run a profile"),
    "workspaces.TeamMember": ("person's place in a team", "people's places in a team"),
    "profiles.ChosenTeam": ("team's right to run a profile", "teams' rights to run a profile"),
    "triggers.Firing": ("entry in a schedule's history", "entries in a schedule's history"),
}
# Rows that share a model with others, but that pages know by another name.
COUNTED_APART = {
    "triggers.Schedule": (Q(evaluates__isnull=False), ("audit schedule", "audit schedules")),
}
# What losing the link means, where that is more than a blank on a page.
ONCE_UNLINKED = {
    "learning.Case": "which cannot run until given another project",
    "profiles.ActiveProfile": "which the workspace default replaces",
}

Rows = dict[type[Model], list[QuerySet]]

register = template.Library()


@register.simple_tag
def effects_of_deleting(subject: object) -> dict[str, list[str]]:
    """Lines such as “3 backlog items”, under their headings. Rows are counted, never loaded."""
    if not isinstance(subject, Model):
        return {}
    deleted: Rows = defaultdict(list)
    unlinked: Rows = defaultdict(list)
    for rows, is_deleted in _dependents(type(subject)._base_manager.filter(pk=subject.pk), ()):
        (deleted if is_deleted else unlinked)[rows.model].append(rows.order_by().values("pk"))

    gone: list[str] = []
    kept: list[str] = []
    for model, routes in deleted.items():
        gone += _counted(model, routes, [])
    for model, routes in unlinked.items():
        for line in _counted(model, routes, deleted.get(model, [])):
            note = ONCE_UNLINKED.get(model._meta.label)
            kept.append(f"{line}, {note}" if note else line)
    effects = {"Deleted with it:": gone, "Kept, but no longer linked to it:": kept}
    return {heading: lines for heading, lines in effects.items() if lines}


def _dependents(rows: QuerySet, path: tuple[type[Model], ...]) -> Iterator[tuple[QuerySet, bool]]:
    """The rows that point at these, however far off, and whether each set is deleted too."""
    path = (*path, rows.model)
    for relation in rows.model._meta.get_fields(include_hidden=True):
        if not isinstance(relation, ManyToOneRel):  # A one-to-one relation is one of these too.
            continue
        model = relation.field.model
        pointing = model._base_manager.filter(**{f"{relation.field.name}__in": rows})
        if relation.on_delete is SET_NULL:
            yield pointing, False
        elif relation.on_delete is CASCADE and model not in path:
            yield pointing, True
            yield from _dependents(pointing, path)


def _counted(
    model: type[Model], routes: list[QuerySet], apart_from: list[QuerySet]
) -> Iterator[str]:
    """A line for each kind of row. A row that several relations lead to counts once."""
    meta = model._meta
    if meta.label in BOOKKEEPING:
        return
    names = NAMES.get(meta.label, (meta.verbose_name, meta.verbose_name_plural))
    apart = COUNTED_APART.get(meta.label)
    for condition, (one, many) in [(~apart[0], names), apart] if apart else [(Q(), names)]:
        first, *others = (route.filter(condition) for route in routes)
        rows = first.union(*others)
        if count := (rows.difference(*apart_from) if apart_from else rows).count():
            yield f"{count:,} {one if count == 1 else many}"
