"""Proposing to drop the grants that a profile's runs never use, and to narrow those they use."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

from django.core.cache import cache
from django.db import transaction
from django.db.models import Count
from django.template.defaultfilters import pluralize
from django.utils.text import get_text_list

from agentsettings.workspaces.access import lock_workspace
from agentsettings.workspaces.models import Workspace
from agentsettings.workspaces.models.audit import WENT_AHEAD
from capabilities.inventory import inventory_of
from capabilities.tools import Kind, Tier, Tool
from governor.inbox.models import Status
from governor.inbox.services import withdraw
from governor.learning.proposals import ALLOWLIST, impact_of_keeping, propose
from governor.learning.rule_proposals import propose_rules
from profiles.access.impact import gateway_calls, heirs_of
from profiles.models import Profile, ProfileVersion
from profiles.policy import grants
from profiles.schemas import GRANTS

# With less history than this, a grant may be unused only by chance.
LEAST_RUNS, LEAST_CALLS = 20, 100
REVIEW_INTERVAL = timedelta(hours=1)
BESIDES_TOOLS = {
    Kind.PROMPT: "prompts",
    Kind.RESOURCES: "resources",
    Kind.INSTRUCTIONS: "instructions",
}


def review_grants() -> None:
    if cache.add("grants-reviewed", True, timeout=REVIEW_INTERVAL.total_seconds()):
        for profile in Profile.objects.filter(enabled=True).exclude(capability_allowlist=[]):
            propose_narrowing(profile)
        for workspace in Workspace.objects.all():
            propose_rules(workspace)


def propose_narrowing(profile: Profile) -> None:
    """Proposes once for each allowlist, and again only if an edit has outdated the proposal."""
    since = _last_change(profile)
    subject = f"grants of version {since.number}"
    raised = profile.decisions.filter(subject=subject).exclude(status=Status.WITHDRAWN)
    withdraw(raised.filter(payload__version__lt=profile.version), "The profile has changed.")
    if raised.exists():
        return

    inventory = inventory_of(profile.workspace)
    profile_ids = [profile.pk, *(heir.pk for heir in heirs_of(profile))]
    calls = gateway_calls(profile_ids, (tool.name for tool in inventory))
    events = calls.filter(outcome__in=WENT_AHEAD, created_at__gte=since.created_at).order_by()
    history = events.aggregate(calls=Count("id"), runs=Count("run_id", distinct=True))
    if history["runs"] < LEAST_RUNS or history["calls"] < LEAST_CALLS:
        return
    called = list(events.values_list("target", flat=True).distinct())
    unused = unused_grants(profile.capability_allowlist, called, inventory)
    used = without(profile.capability_allowlist, unused)
    narrowed = narrowings(used, called, inventory)
    kept = with_narrowed(used, narrowed)
    if len(kept) > GRANTS["maxItems"]:
        kept, narrowed = used, {}
    if not (unused or narrowed):
        return

    impact = impact_of_keeping(profile, kept)
    seen = f"{history['calls']:,} calls in {history['runs']:,} runs since version {since.number}"
    findings = [f"None of {seen} used {', '.join(unused)}." if unused else f"There were {seen}."]
    findings += (_explained(grant, names, kept, inventory) for grant, names in narrowed.items())
    evidence = history | {
        "summary": " ".join(findings),
        "unused": unused,
        "narrowed": narrowed,
        "impact": {"examined": impact.examined, "blocked": impact.blocked, "asked": impact.asked},
    }
    with transaction.atomic():
        lock_workspace(profile.workspace_id)
        if not raised.exists():
            title = "grant only what its runs use" if narrowed else "drop unused grants"
            propose(profile, title, {ALLOWLIST: kept}, subject=subject, evidence=evidence)


def unused_grants(
    allowlist: Sequence[str], called: Iterable[str], tools: Iterable[Tool]
) -> list[str]:
    used = {grants.BASELINE}
    for tool in _needing_grants(called, tools):
        used.update(grants.covering(tool))
    return [grant for grant in allowlist if grant.lower() not in used]


def without(allowlist: Sequence[str], unused: Sequence[str]) -> list[str]:
    """Never empty: a profile with an empty allowlist inherits one, which could grant more."""
    return [grant for grant in allowlist if grant not in unused] or [grants.BASELINE]


def narrowings(
    allowlist: Sequence[str], called: Iterable[str], tools: Iterable[Tool]
) -> dict[str, list[str]]:
    """Each wildcard, such as `github.*`, that grants too much, with the tools that were called."""
    tools = list(tools)
    needed, found = _needing_grants(called, tools), {}
    for server in sorted({tool.server for tool in needed}):
        if (wildcard := f"{server}.*") not in allowlist:
            continue
        used = [tool for tool in needed if tool.server == server]
        names = sorted({t.name for t in used if t.kind is Kind.TOOL and _can_be_named(t)})
        after = with_narrowed(allowlist, {wildcard: names})
        # No grant names a prompt or resources. A tier may do for them, unless they have gone.
        others = [tool for tool in used if tool.name not in names or tool.kind is not Kind.TOOL]
        keeps_them = not _left_out(others, after) and all(tool in tools for tool in others)
        if names and keeps_them and _left_out((t for t in tools if t.server == server), after):
            found[wildcard] = names
    return found


def with_narrowed(allowlist: Sequence[str], narrowed: Mapping[str, list[str]]) -> list[str]:
    return grants.normalise(name for grant in allowlist for name in narrowed.get(grant, [grant]))


def _needing_grants(called: Iterable[str], tools: Iterable[Tool]) -> list[Tool]:
    names = set(called)
    known = [tool for tool in tools if tool.name in names]
    gone = map(_as_gone, names - {tool.name for tool in known})
    return [tool for tool in [*known, *gone] if tool.tier is not Tier.BASELINE]


def _as_gone(name: str) -> Tool:
    """What its server no longer offers may come back, in any tier."""
    own_name, kind = name.partition(".")[2], Kind.TOOL
    if own_name == Kind.RESOURCES or own_name.startswith("prompts/"):
        kind = Kind.RESOURCES if own_name == Kind.RESOURCES else Kind.PROMPT
    return Tool(name, Tier.READ, also_in=tuple(Tier), kind=kind)


def _can_be_named(tool: Tool) -> bool:
    return grants.is_well_formed(tool.name) and "*" not in tool.name


def _left_out(tools: Iterable[Tool], allowlist: Sequence[str]) -> list[Tool]:
    held = {grants.BASELINE, *(grant.lower() for grant in allowlist)}
    return [tool for tool in tools if held.isdisjoint(grants.covering(tool))]


def _explained(wildcard: str, names: list[str], kept: list[str], tools: Iterable[Tool]) -> str:
    """Runs read a server's instructions without a call, so the impact preview cannot show them."""
    lost = {tool.kind for tool in _left_out(tools, kept) if f"{tool.server}.*" == wildcard}
    extras = [word for kind, word in BESIDES_TOOLS.items() if kind in lost]
    said = f"Under {wildcard} they called only {len(names):,} tool{pluralize(len(names))}."
    return f"{said} Runs would also lose its {get_text_list(extras, 'and')}." if extras else said


def _last_change(profile: Profile) -> ProfileVersion:
    versions = profile.versions.defer("snapshot").iterator()
    return next(each for each in versions if ALLOWLIST in each.changed or each.number == 1)
