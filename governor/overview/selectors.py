"""What Overview counts. Each figure and the page of its rows come from one function here."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.db.models.fields.json import KT
from django.db.models.functions import Coalesce, Greatest
from django.utils import timezone

from agentsettings.workspaces.access import Actor, members_of
from agentsettings.workspaces.models import User
from agentsettings.workspaces.models.audit import NOTABLE, Outcome
from capabilities.mcps.selectors import servers_of
from capabilities.models import Health, McpServer
from governor.learning.templatetags.ratings import frozen_profile_ids
from governor.machines.services import visible_machines
from governor.runs.models import Machine, Run, Status
from profiles.models import Profile

RECENT_DAYS = 7
# Counting every refusal of a busy week would take longer as the log grows.
MOST_REFUSALS = 500


class Cause(NamedTuple):
    """Why calls were refused."""

    outcome: str
    rule: str

    @property
    def label(self) -> str:
        if self.outcome == Outcome.OVER_BUDGET:
            return "Over a budget or cap"
        return self.rule or "No rule: not granted, rejected or stopped"


@dataclass(frozen=True)
class Refusals:
    causes: dict[int, Cause]
    """By the id of the event, newest first."""
    is_partial: bool

    def by_cause(self) -> list[tuple[Cause, int]]:
        return Counter(self.causes.values()).most_common()


def recent_refusals(actor: Actor) -> Refusals:
    events = actor.workspace.audit_events.filter(NOTABLE)
    if not actor.is_admin:  # An address can pass to someone else, so the run must be theirs too.
        theirs = Run.objects.visible_to(actor).filter(pk=OuterRef("run_id"))
        events = events.filter(Exists(theirs), actor=actor.user.email)
    since, causes, is_partial = _recently(), {}, False
    columns = ("pk", "created_at", "action", KT("detail__rule"))
    for outcome in (Outcome.DENIED, Outcome.OVER_BUDGET):
        # The date is checked here. With no index on it, the database would read on for more.
        rows = list(events.filter(outcome=outcome).values_list(*columns)[: MOST_REFUSALS + 1])
        is_partial |= len(rows) > MOST_REFUSALS and rows[-1][1] >= since
        for pk, at, action, rule in rows[:MOST_REFUSALS]:
            if at >= since and action.startswith("tool."):
                causes[pk] = Cause(outcome.value, rule or "")
    newest = sorted(causes.items(), reverse=True)
    return Refusals(dict(newest[:MOST_REFUSALS]), is_partial or len(newest) > MOST_REFUSALS)


def active_people(actor: Actor) -> QuerySet[User]:
    """The members whose runs have been heard from lately, each with a `last_seen_at`."""
    theirs = Run.objects.visible_to(actor).filter(person=OuterRef("pk")).values("last_seen_at")
    latest = Subquery(theirs[:1])
    # An editor's session can outlast every run that began after it.
    going = Subquery(theirs.filter(status=Status.RUNNING).order_by("-last_seen_at")[:1])
    last_seen_at = Greatest(latest, Coalesce(going, latest))
    people = members_of(actor.workspace).annotate(last_seen_at=last_seen_at)
    return people.filter(last_seen_at__gte=_recently()).order_by("email")


def active_machines(actor: Actor) -> QuerySet[Machine]:
    return visible_machines(actor).filter(last_seen_at__gte=_recently()).order_by("name", "pk")


def frozen_profiles(actor: Actor) -> QuerySet[Profile]:
    return actor.workspace.profiles.filter(pk__in=frozen_profile_ids(actor)).order_by("name")


def failing_servers(actor: Actor) -> QuerySet[McpServer]:
    enabled = servers_of(actor.workspace).filter(enabled=True).order_by("name")
    return enabled.exclude(health__in=[Health.UNKNOWN, Health.HEALTHY])


def _recently() -> datetime:
    return timezone.now() - timedelta(days=RECENT_DAYS)
