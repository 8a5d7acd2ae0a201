"""What files can widen besides what `profiles.access.changes` notices.

In the browser a person makes one change, and sees what it is. A merge makes many, so a plan also
marks new profiles, spending, work that starts by itself, and where code and data go.
"""

from collections.abc import Collection, Iterator
from decimal import Decimal

from agentsettings.common.characters import dollars
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import SignIn
from capabilities.mcps.selectors import servers_of
from capabilities.secrets.references import referenced_names
from governor.configuration.things import Key, Values
from governor.triggers.workflows.definitions import triggers_starting, workflow_named
from profiles.access.changes import Change
from profiles.access.stored import Stored
from profiles.choices import RunnableBy
from profiles.formats.reading import Kind
from profiles.models import Profile
from profiles.policy import Access, widening

PRICES = ("input_price", "cached_input_price", "output_price")
NEVER_RUN = (".md", ".pdf", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".ttf", ".otf", ".woff2")
SERVER_SETTINGS = {
    "config": "another command, address or secret",
    "sharing": "another way of sharing its sessions",
    "sign_in": "another sign-in",
    "beside_agent": "another place to run",
    "pinned": "other accepted definitions",
}


def gains_of_thing(actor: Actor, key: Key, old: Values | None, new: Values | None) -> Iterator[str]:
    """Call it once the change is made. A side is None where an export would not hold the thing."""
    kind, name = key
    if kind is Kind.MCP:
        yield from _server(actor, name, old, new)
    elif kind is Kind.CAP and old:
        yield from _cap(old, new)
    elif kind is Kind.WORKSPACE and old and new:
        yield from _settings(old, new)
    elif kind is Kind.MODEL:
        yield from _prices(old or {}, new or {})
    elif kind is Kind.SKILL and new:
        yield from _programs(old["files"] if old else {}, new["files"])
    elif kind is Kind.WORKFLOW and old and new and old["steps"] != new["steps"]:
        starters = triggers_starting(workflow_named(actor, name))
        yield from (f"other steps for the {each}, with nobody there" for each in starters)
    elif new:
        yield from _saved(kind, old, new)


def _saved(kind: Kind, old: Values | None, new: Values) -> Iterator[str]:
    if kind is Kind.PROJECT and new["trusted"] and not (old and old["trusted"]):
        yield "its checkout may supply overlays"
    elif kind in (Kind.SCHEDULE, Kind.AUTOMATION, Kind.EVALUATION):
        yield f"{'other' if old else 'new'} runs that start with nobody there"
    elif kind is Kind.SCRIPT and (old is None or old["body"] != new["body"]):
        yield f"{'other' if old else 'new'} code that runs may execute"
    elif kind is Kind.CHANNEL:
        yield "notifications go to a new address"
    elif kind is Kind.TEAM and old and new["group"] not in ("", old["group"]):
        yield f"what it may run and approve, for everyone in the group {new['group']}"
    elif kind is Kind.PROFILE and old and new.get("runnable_by") == RunnableBy.CHOSEN:
        # A team may be empty today, and fill from its group tomorrow.
        added = set(new["teams"]) - set(old.get("teams", ()))
        if old.get("runnable_by", RunnableBy.EVERYONE) != RunnableBy.EVERYONE:
            yield from (f"runs by the team {team}" for team in sorted(added))


def gains_of_new_profiles(actor: Actor, slugs: Collection[str]) -> Iterator[tuple[str, list[str]]]:
    """In each kind of project, against the nearest profile that every member could run already."""
    if not slugs:
        return
    stored = Stored(actor)
    new_ids = {pk for pk, row in stored.profiles.items() if row.slug in slugs}
    groups = [(set(ids), stored.profile(ids[0])) for ids in stored.alike_profiles]
    open_to_all: list[Profile | None] = [
        profile
        for ids, profile in groups
        if ids - new_ids
        and profile.enabled
        and profile.runnable_by == RunnableBy.EVERYONE
        and not profile.subagent_only
    ]
    places = [
        (place, [stored.access(other, place) for other in open_to_all or [None]])
        for place in Change(stored, stored, set()).places
    ]
    for ids, profile in groups:
        if ids.isdisjoint(new_ids) or not profile.enabled:
            continue
        gains: dict[str, str] = {}
        for place, others in places:
            for gain in _fewest_gains(stored.access(profile, place), others, stored):
                gains.setdefault(gain, f"{gain}, in the project {place}" if place else gain)
        yield from ((stored.profiles[pk].slug, [*gains.values()]) for pk in sorted(ids & new_ids))


def _fewest_gains(access: Access, others: list[Access], stored: Stored) -> list[str]:
    found = []
    for other in others:
        if not (gains := widening.gains(other, access, stored.tools.values())):
            return []
        found.append(gains)
    return min(found, key=len)


def _programs(old: Values, new: Values) -> Iterator[str]:
    """Each side has the summaries of a skill's files. `python check.py` needs no run bit."""
    for path, summary in new.items():
        is_code = summary.endswith("executable") or not path.lower().endswith(NEVER_RUN)
        if is_code and summary != old.get(path):
            yield f"{'other' if path in old else 'new'} code that runs may execute, in {path}"


def _cap(old: Values, new: Values | None) -> Iterator[str]:
    if new is None:
        yield f"spending with no cap, up from {dollars(old['monthly_usd'])} a month"
    elif new["monthly_usd"] > old["monthly_usd"]:
        yield f"{dollars(new['monthly_usd'])} a month, up from {dollars(old['monthly_usd'])}"


def _prices(old: Values, new: Values) -> Iterator[str]:
    """Caps count spending at these. With none of its own, a model has its listed price, if any."""
    pairs = ((old.get(key), new.get(key)) for key in PRICES)
    if any(a != b and (a is None or b is None or Decimal(b) < Decimal(a)) for a, b in pairs):
        yield "another price, at which caps may allow more"


def _settings(old: Values, new: Values) -> Iterator[str]:
    kept, now_kept = old["audit_retention_days"], new["audit_retention_days"]
    if now_kept is not None and (kept is None or now_kept < kept):
        yield f"audit events are deleted after {now_kept:,} days"
    if SignIn.values.index(new["sign_in"]) < SignIn.values.index(old["sign_in"]):
        yield f"signing in with {SignIn(new['sign_in']).label.lower()}"


def _server(actor: Actor, name: str, old: Values | None, new: Values | None) -> Iterator[str]:
    is_enabled = servers_of(actor.workspace).filter(name=name, enabled=True).exists()
    if old and new:
        yield from (gain for key, gain in SERVER_SETTINGS.items() if old.get(key) != new.get(key))
    elif is_enabled:
        yield "runs may reach it" + (", as it ships" if old else "")
    if old and new and is_enabled and not old["enabled"]:
        yield "it is enabled"
    if new and is_enabled:
        was_sent = referenced_names(old["config"]) if old and old["enabled"] else []
        secrets = (name for name in referenced_names(new["config"]) if name not in was_sent)
        yield from (f"it is given the secret {secret}" for secret in secrets)
