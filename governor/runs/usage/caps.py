"""How spend stands against the monthly caps: which stop a run, and who is told.

Launches and heartbeats ask here each time. The gateway and machines keep the answer for as long as
the workspace's revision stands, so crossing a cap, in either direction, moves that.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from django.db.models import Q

from agentsettings.common.characters import dollars
from agentsettings.common.errors import Conflict
from agentsettings.workspaces.access import Actor, begin_change, teams_of
from agentsettings.workspaces.models import Project, User, Workspace
from governor.inbox.notifications.delivery import mail_member, notify
from governor.runs.models import By, Cap, CapNotice, CapQuerySet, CapScope, Purpose, Run
from governor.runs.usage.figures import Figures
from governor.runs.usage.totals import month_after, month_totals, spent_this_month, this_month
from profiles.models import Profile

WARNING_PERCENT = 80

Account = tuple[By, int]


@dataclass(frozen=True)
class Standing:
    """One cap, with this month's spend against it."""

    account: Account
    name: str
    limit: Decimal
    spent: Figures
    in_tokens: bool = False

    @property
    def subject(self) -> str:
        by, _ = self.account
        return self.name if by == By.PERSON else f"{by.label} “{self.name}”"

    @property
    def used(self) -> Decimal:
        return Decimal(self.spent.tokens) if self.in_tokens else self.spent.cost_usd

    @property
    def percent(self) -> int:
        return int(100 * self.used / self.limit)

    @property
    def is_reached(self) -> bool:
        return self.used >= self.limit

    @property
    def is_near(self) -> bool:
        return self.percent >= WARNING_PERCENT

    @property
    def used_text(self) -> str:
        return f"{self.used:,}" if self.in_tokens else dollars(self.used)

    @property
    def limit_text(self) -> str:
        return f"{self.limit:,} tokens" if self.in_tokens else dollars(self.limit)

    @property
    def its(self) -> str:
        return "their" if self.account[0] == By.PERSON else "its"

    @property
    def share(self) -> str:
        return f"{self.used_text} of {self.its} {self.limit_text}"


@dataclass(frozen=True)
class Stop:
    """The caps that a run has reached, worded for whoever is refused. False if there are none."""

    reached: Sequence[Standing] = ()

    def __bool__(self) -> bool:
        return bool(self.reached)

    @property
    def why(self) -> str:
        return "; ".join(
            f"{each.subject} has reached {each.its} monthly cap ({each.share})"
            for each in self.reached
        )

    @property
    def remedy(self) -> str:
        which = "it" if len(self.reached) == 1 else "them"
        resets_on = month_after(this_month())
        return f"An admin can raise {which}. Caps reset on {resets_on} at 00:00 UTC."

    def __str__(self) -> str:
        return f"{self.why}. {self.remedy}" if self else ""


def usage_this_month(profile: Profile) -> Figures:
    return spent_this_month(profile.workspace_id, By.PROFILE, profile.pk)


def standing_of(cap: Cap, spent: Figures | None = None) -> Standing:
    if spent is None:
        spent = spent_this_month(cap.workspace_id, *cap.account)
    return Standing(cap.account, cap.name or cap.workspace.name, cap.monthly_usd, spent)


def standings_of(workspace_id: int, caps: Iterable[Cap]) -> list[Standing]:
    """In one query, however many there are."""
    caps = list(caps)
    totals = month_totals(workspace_id, [cap.account for cap in caps])
    return [standing_of(cap, totals[cap.account]) for cap in caps]


def profile_standings(profile: Profile | None, spent: Figures | None = None) -> Iterator[Standing]:
    if profile is None:
        return
    for limit, in_tokens in [
        (profile.monthly_token_cap, True),
        (profile.monthly_cost_cap_usd, False),
    ]:
        if limit:
            spent = usage_this_month(profile) if spent is None else spent
            account = By.PROFILE, profile.pk
            yield Standing(account, profile.name, Decimal(str(limit)), spent, in_tokens)


def headline(actor: Actor) -> Standing | None:
    """The workspace's cap for an admin, and their own for a member."""
    scope = CapScope.WORKSPACE if actor.is_admin else CapScope.PERSON
    cap = Cap.objects.visible_to(actor).filter(scope=scope).first()
    return standing_of(cap) if cap else None


def stop_for(run: Run) -> Stop:
    """A judge is never stopped, since work that is already paid for would fail for want of one."""
    if run.purpose == Purpose.JUDGE:
        return Stop()
    caps = _caps_in(run.workspace_id).binding(run.person_id, run.project_id)
    return _stop([*standings_of(run.workspace_id, caps), *profile_standings(run.profile)])


def require_under_caps(run: Run) -> None:
    if stop := stop_for(run):
        raise Conflict(str(stop))


class Stops:
    """`stop_for`, for many people and projects at once. It reads each thing only the first time."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.reached = _stop(standings_of(workspace.pk, _caps_in(workspace.pk))).reached
        self._teams: dict[User, list[Account]] = {}
        self._of_profile: dict[Profile | None, list[Standing]] = {}

    def stop_for(self, person: User, project: Project | None, profile: Profile | None) -> Stop:
        if profile not in self._of_profile:
            self._of_profile[profile] = list(profile_standings(profile))
        if self.reached and person not in self._teams:
            self._teams[person] = [(By.TEAM, team.pk) for team in teams_of(person, self.workspace)]
        accounts = [(By.WORKSPACE, 0), (By.PERSON, person.pk), *self._teams.get(person, [])]
        accounts += [(By.PROJECT, project.pk)] if project else []
        binding = [each for each in self.reached if each.account in accounts]
        return _stop(binding + self._of_profile[profile])


def after_spend(run: Run, accounts: list[Account], added: Figures) -> None:
    """`added` is what these accounts have just been charged for this month."""
    charged = Q(scope=CapScope.WORKSPACE)
    for by, key in accounts:
        if by in (By.TEAM, By.PROJECT, By.PERSON):
            charged |= Q(**{by.value: key})
    pk = dict(accounts).get(By.PROFILE)
    profile = run.profile if pk == run.profile_id else Profile.objects.filter(pk=pk or 0).first()
    caps = _caps_in(run.workspace_id).filter(charged)
    standings = [*standings_of(run.workspace_id, caps), *profile_standings(profile)]
    if any(now.is_reached != replace(now, spent=now.spent - added).is_reached for now in standings):
        begin_change(run.workspace_id)
    for standing in standings:
        tell_of(run.workspace, standing)


def tell_of(workspace: Workspace, standing: Standing) -> None:
    """With the workspace locked. Spend that jumps past both marks gets only the later's news."""
    subject, cap = standing.subject, f"{standing.its} monthly cap"
    unit = "tokens" if standing.in_tokens else "dollars"
    if standing.is_reached:
        if _is_news(workspace, standing, f"all {unit}"):
            _is_news(workspace, standing, f"most {unit}")
            outlook = f"Launches and calls are refused. {Stop([standing]).remedy}"
            _tell(workspace, standing, f"{subject} has used 100% of {cap}", outlook)
    elif standing.is_near and _is_news(workspace, standing, f"most {unit}"):
        title = f"{subject} has used {WARNING_PERCENT}% of {cap}"
        _tell(workspace, standing, title, "At the cap, launches and calls are refused.")
    misses_some = standing.spent.unpriced_tokens and not standing.in_tokens
    if misses_some and _is_news(workspace, standing, "unpriced"):
        remedy = "A model has no price. An admin can give it one under Agents & profiles → Models."
        _tell(workspace, standing, f"{subject} has usage that {cap} cannot count", remedy)


def _is_news(workspace: Workspace, standing: Standing, news: str) -> bool:
    """True once a month, and again whenever the cap has been raised."""
    by, key = standing.account
    which: dict[str, Any] = {"workspace": workspace, "by": by, "key": key, "news": news}
    if CapNotice.objects.filter(**which, month=this_month(), limit__gte=standing.limit).exists():
        return False
    told = {"month": this_month(), "limit": standing.limit}
    CapNotice.objects.update_or_create(told, **which)
    return True


def _tell(workspace: Workspace, standing: Standing, title: str, outlook: str) -> None:
    """Anyone may be reading a channel, so it gets no amounts that some members cannot see."""
    by, key = standing.account
    in_full, page = f"Used so far: {standing.share}. {outlook}", workspace.url("caps")
    notify(workspace.pk, title, in_full if by in (By.WORKSPACE, By.PROJECT) else outlook, page)
    if by == By.PERSON:
        mail_member(workspace.pk, key, title, in_full, page)


def _caps_in(workspace_id: int) -> CapQuerySet:
    return Cap.objects.filter(workspace=workspace_id).with_subjects()


def _stop(standings: Iterable[Standing]) -> Stop:
    return Stop([standing for standing in standings if standing.is_reached])
