"""Reserving a call against its budgets, before it is made and in the caller's transaction."""

from datetime import timedelta

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

from agentsettings.common.errors import Refusal
from agentsettings.workspaces.access import lock_workspace
from capabilities.tools import Tier, Tool
from governor.gateway.database import statement
from governor.gateway.models import CallCount, Charge, ReadWindow, SkillReading
from governor.gateway.sessions import Session
from governor.runs.models import UNFINISHED
from profiles.policy.access import FIXED_PER_TASK

# A run that is out of calls can still say how far it got.
UNCOUNTED_TOOL = "run.report"
PRUNED_AT_ONCE = 5000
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
        require_room(session, tool.tier)
    count = require_call_left(session, tool)
    if tool.tier.writes:
        charge_id = Charge.objects.create(
            workspace_id=run.workspace_id, run=run, profile_id=run.profile_id, tier=tool.tier
        ).pk
    else:
        spend_read(run.pk)
    if count:
        count.calls += 1
        count.save(update_fields=["calls"])
    return charge_id


def refund(session: Session, charge_id: int | None) -> None:
    """For a call that was never sent. It still counts among the minute's reads, which is a rate."""
    if charge_id:
        Charge.objects.filter(pk=charge_id).delete()
    CallCount.objects.filter(run_id=session.run.pk, calls__gt=0).update(calls=F("calls") - 1)


def spend_read(run_id: int) -> None:
    limit, minute = settings.READS_PER_MINUTE, int(timezone.now().timestamp() // 60)
    with connection.cursor() as cursor:
        cursor.execute(TAKE_READ, [run_id, minute, limit])
        if not cursor.rowcount:
            raise OverBudget(f"the run has made its {limit} reads this minute", "Wait a minute.")


def require_room(session: Session, tier: Tier) -> None:
    """Checks the tier's budget but spends nothing. The room lasts while the workspace is locked."""
    if not tier.writes:
        return
    run, access = session.run, session.access
    charges = Charge.objects.filter(workspace_id=run.workspace_id, tier=tier)

    per_task = FIXED_PER_TASK.get(tier, access.ops_per_task)
    if charges.filter(run=run).count() >= per_task:
        remedy = "An admin can raise ops_per_task." if tier is Tier.OPS else "Start a new run."
        raise OverBudget(f"the run has spent its budget of {per_task} {tier} calls", remedy)

    if tier is Tier.OPS:
        now = timezone.now()
        last_hour = charges.filter(created_at__gt=now - timedelta(hours=1))
        if last_hour.filter(profile_id=run.profile_id).count() >= access.ops_per_hour:
            raise OverBudget(
                f"the profile has spent its budget of {access.ops_per_hour} ops calls an hour",
                "Wait, or an admin can raise ops_per_hour.",
            )
        per_day = settings.WORKSPACE_OPS_PER_DAY
        if charges.filter(created_at__gt=now - timedelta(days=1)).count() >= per_day:
            raise OverBudget(
                f"the workspace has spent its budget of {per_day} ops calls a day",
                "Wait, or the operator can raise AGENTSETTINGS_WORKSPACE_OPS_PER_DAY.",
            )


def require_call_left(session: Session, tool: Tool) -> CallCount | None:
    """Spends nothing. Returns the run's count, locked, if this call is one that counts."""
    count = None if tool.name == UNCOUNTED_TOOL else lock_count(session)
    limit = session.run.profile.max_tool_calls if session.run.profile else None
    if count and limit is not None and count.calls >= limit:
        raise OverBudget(
            f"the run has reached its limit of {limit:,} tool calls",
            f"Finish with {UNCOUNTED_TOOL}. An admin can raise max_tool_calls.",
        )
    return count


def lock_count(session: Session) -> CallCount | None:
    """None if the run's profile does not limit its calls."""
    profile = session.run.profile
    if profile is None or profile.max_tool_calls is None:
        return None
    return CallCount.objects.select_for_update().get_or_create(run_id=session.run.pk)[0]


@transaction.atomic
def take_skill_characters(session: Session, wanted: int) -> int:
    """How many the run may have, which is fewer when its budget is nearly spent."""
    budget = session.access.skills.chars_per_run
    reading, _ = SkillReading.objects.select_for_update().get_or_create(run_id=session.run.pk)
    if reading.characters >= budget:
        raise OverBudget(
            f"The run has read its {budget:,} characters of skills (skill_chars_per_run).",
            "An admin can raise it.",
        )
    taken = min(wanted, budget - reading.characters)
    reading.characters += taken
    reading.save(update_fields=["characters"])
    return taken


def prune_charges() -> None:
    """A charge counts for a day against its workspace, and against its run until that ends."""
    old = Charge.objects.filter(created_at__lt=timezone.now() - timedelta(days=1))
    spent = old.exclude(run__status__in=UNFINISHED).values_list("pk", flat=True)
    if ids := list(spent[:PRUNED_AT_ONCE]):  # Even an empty DELETE takes SQLite's write lock.
        Charge.objects.filter(pk__in=ids).delete()
