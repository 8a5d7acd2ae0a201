"""Reserving a call against its budgets, before it is made and in the caller's transaction.

A launched run is one task, and its budgets last for that task. A person's own clients go on for
days, and cost nothing to open. So they share one `Allowance` of each budget, which refills hourly.
"""

import math
from datetime import timedelta

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from agentsettings.common.errors import Refusal
from agentsettings.workspaces.access import lock_workspace
from capabilities.tools import Tier, Tool
from governor.gateway.database import statement
from governor.gateway.models import Allowance, CallCount, Charge, ReadWindow, SkillReading
from governor.gateway.sessions import Session
from governor.runs.models import UNFINISHED, Run, Source
from profiles.policy.access import FIXED_PER_TASK, Access

# A run that is out of calls can still say how far it got.
UNCOUNTED_TOOL = "run.report"
PRUNED_AT_ONCE = 5000
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
OWN_CLIENTS = (Source.CLIENT, Source.SESSION)
# The budgets that an allowance can be of, besides the tiers that write.
CALLS, SKILLS = "calls", "skills"
# Counts a read, starting again in each new minute. It changes no row once the limit is reached.
TAKE_READ = statement(
    """
    INSERT INTO {window.table} AS used (run_id, minute, calls) VALUES (%s, %s, 1)
    ON CONFLICT (run_id) DO UPDATE SET
        calls = CASE WHEN used.minute < excluded.minute THEN 1 ELSE used.calls + 1 END,
        minute = CASE WHEN used.minute < excluded.minute THEN excluded.minute ELSE used.minute END
    WHERE used.minute < excluded.minute OR used.calls < %s
    """,
    window=ReadWindow,
)


class OverBudget(Refusal):
    def __init__(self, rule: str, remedy: str) -> None:
        super().__init__(rule)
        self.rule, self.remedy = rule, remedy


def spend(session: Session, tool: Tool) -> int | None:
    """Spends one call of its tier's budget, and of `max_tool_calls`. Returns a write's charge."""
    run, charge_id = session.run, None
    if tool.tier.writes:
        lock_workspace(run.workspace_id)
    count = require_call_left(session, tool)
    if allowance := require_room(session, tool.tier):
        allowance.add(1)
    if tool.tier.writes:
        charge_id = Charge.objects.create(
            workspace_id=run.workspace_id, run=run, profile_id=run.profile_id, tier=tool.tier
        ).pk
    else:
        spend_read(run.pk)
    if count:
        count.add(1)
    return charge_id


def locking_order(session: Session) -> tuple[int, ...]:
    """Reads that share a transaction are spent in this order, so that no two workers deadlock."""
    run = session.run
    return run.workspace_id, run.person_id, _call_limit(run) is None, run.pk


def refund(session: Session, tool: Tool, charge_id: int | None) -> None:
    """For a call that was never sent. It still counts among the minute's reads, which is a rate."""
    run = session.run
    if charge_id:
        Charge.objects.filter(pk=charge_id).delete()
    if run.source in OWN_CLIENTS:
        theirs = Allowance.objects.filter(workspace=run.workspace_id, person=run.person_id)
        for budget in [tool.tier] if _call_limit(run) is None else [CALLS, tool.tier]:
            theirs.filter(budget=budget, used__gt=0).update(used=F("used") - 1)
    else:
        CallCount.objects.filter(run_id=run.pk, calls__gt=0).update(calls=F("calls") - 1)


def spend_read(run_id: int) -> None:
    limit, minute = settings.READS_PER_MINUTE, int(timezone.now().timestamp() // 60)
    with connection.cursor() as cursor:
        cursor.execute(TAKE_READ, [run_id, minute, limit])
        if not cursor.rowcount:
            raise OverBudget(f"the run has made its {limit} reads this minute", "Wait a minute.")


def require_room(session: Session, tier: Tier) -> Allowance | None:
    """Checks the tier's budget but spends nothing. The room lasts while the workspace is locked."""
    if not tier.writes:
        return None
    run, access, allowance = session.run, session.access, None
    charges = Charge.objects.filter(workspace_id=run.workspace_id, tier=tier)
    if run.source in OWN_CLIENTS:
        allowance = _allowance(run, tier)
        _require_room_for_person(allowance, access, tier)
    else:
        _require_room_for_run(charges, run, access, tier)
    if tier is Tier.OPS:
        today = charges.filter(created_at__gt=timezone.now() - DAY)
        if today.count() >= (per_day := settings.WORKSPACE_OPS_PER_DAY):
            raise OverBudget(
                f"the workspace has spent its budget of {per_day} ops calls a day",
                "Wait, or the operator can raise AGENTSETTINGS_WORKSPACE_OPS_PER_DAY.",
            )
    return allowance


def require_call_left(session: Session, tool: Tool) -> CallCount | Allowance | None:
    """Spends nothing. Returns the count, locked, if this call is one that counts."""
    count = None if tool.name == UNCOUNTED_TOOL else lock_count(session)
    if count is None or (limit := _call_limit(session.run)) is None or count.used < limit:
        return count
    if isinstance(count, Allowance):
        raise _used_up(count, f"{limit:,} tool calls", "max_tool_calls")
    raise OverBudget(
        f"the run has reached its limit of {limit:,} tool calls",
        f"Finish with {UNCOUNTED_TOOL}. An admin can raise max_tool_calls.",
    )


def lock_count(session: Session) -> CallCount | Allowance | None:
    """None if the run's profile does not limit its calls."""
    if _call_limit(run := session.run) is None:
        return None
    if run.source in OWN_CLIENTS:
        return _allowance(run, CALLS)
    return CallCount.objects.select_for_update().get_or_create(run_id=run.pk)[0]


def take_skill_characters(session: Session, wanted: int) -> int:
    """How many the run may have, which is fewer when its budget is nearly spent."""
    run, budget = session.run, session.access.skills.chars_per_run
    with transaction.atomic():
        if room := take_skill_room(session, wanted):
            return min(wanted, room)
        if run.source in OWN_CLIENTS:
            what = f"{budget:,} characters of skills"
            spent = _used_up(_allowance(run, SKILLS), what, "skill_chars_per_run")
            raise Refusal(f"{spent.rule.capitalize()}. {spent.remedy}")
    raise OverBudget(
        f"The run has read its {budget:,} characters of skills (skill_chars_per_run).",
        "An admin can raise it.",
    )


@transaction.atomic
def take_skill_room(session: Session, wanted: int) -> int:
    """Returns the most characters of skills that one call may have now, and takes up to that."""
    run, limits = session.run, session.access.skills

    def room_after(used: int) -> int:
        return max(0, min(limits.chars_per_call, limits.chars_per_run - used))

    if run.source in OWN_CLIENTS:
        room = room_after((allowance := _allowance(run, SKILLS)).used)
        if taken := min(wanted, room):
            allowance.add(taken)
        return room
    reading, _ = SkillReading.objects.select_for_update().get_or_create(run_id=run.pk)
    room = room_after(reading.characters)
    reading.characters += min(wanted, room)
    reading.save(update_fields=["characters"])
    return room


def prune_charges() -> None:
    """A charge counts for a day against its workspace, and against its run until that ends."""
    old = Charge.objects.filter(created_at__lt=timezone.now() - DAY)
    spent = old.exclude(run__status__in=UNFINISHED).values_list("pk", flat=True)
    if ids := list(spent[:PRUNED_AT_ONCE]):  # Even an empty DELETE takes SQLite's write lock.
        Charge.objects.filter(pk__in=ids).delete()


def _require_room_for_run(charges: QuerySet[Charge], run: Run, access: Access, tier: Tier) -> None:
    per_task = FIXED_PER_TASK.get(tier, access.ops_per_task)
    if charges.filter(run=run).count() >= per_task:
        remedy = "An admin can raise ops_per_task." if tier is Tier.OPS else "Start a new run."
        raise OverBudget(f"the run has spent its budget of {per_task} {tier} calls", remedy)
    last_hour = charges.filter(created_at__gt=timezone.now() - HOUR, profile_id=run.profile_id)
    launched = last_hour.exclude(run__source__in=OWN_CLIENTS)
    if tier is Tier.OPS and launched.count() >= access.ops_per_hour:
        raise OverBudget(
            f"the profile has spent its budget of {access.ops_per_hour} ops calls an hour",
            "Wait, or an admin can raise ops_per_hour.",
        )


def _require_room_for_person(allowance: Allowance, access: Access, tier: Tier) -> None:
    if tier is Tier.OPS:
        limits = {"ops_per_task": access.ops_per_task, "ops_per_hour": access.ops_per_hour}
    else:
        limits = {"": FIXED_PER_TASK[tier]}
    if reached := [setting for setting, limit in limits.items() if allowance.used >= limit]:
        raise _used_up(allowance, f"{min(limits.values())} {tier} calls", " and ".join(reached))


def _call_limit(run: Run) -> int | None:
    return run.profile.max_tool_calls if run.profile else None


def _allowance(run: Run, budget: str) -> Allowance:
    """Locked. Its next hour begins only if something is added to it."""
    allowance, _ = Allowance.objects.select_for_update().get_or_create(
        workspace_id=run.workspace_id, person_id=run.person_id, budget=budget
    )
    if allowance.refills_at <= (now := timezone.now()):
        allowance.used, allowance.refills_at = 0, now + HOUR
    return allowance


def _used_up(allowance: Allowance, budget: str, setting: str) -> OverBudget:
    minutes = math.ceil((allowance.refills_at - timezone.now()) / timedelta(minutes=1))
    refill = f"There is room again in {minutes} min." if allowance.used else ""
    remedy = f"An admin can raise {setting}." if setting else ""
    rule = f"this person's clients have spent their budget of {budget} an hour"
    return OverBudget(rule, f"{refill} {remedy}".strip())
