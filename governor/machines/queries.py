"""What every check-in asks of the database. Built by the ORM, these would triple its cost."""

from collections.abc import Collection
from datetime import datetime

from django.db import connection
from django.utils import timezone

from agentsettings.common import vault
from agentsettings.workspaces.models import Membership, User, Workspace
from governor.gateway.database import statement
from governor.runs.models import Machine, Run, Status

TABLES = {"machine": Machine, "member": Membership, "run": Run, "user": User, "space": Workspace}
CONNECTED = statement(
    """
    SELECT m.*, w.{space.revision} AS workspace_revision, u.{user.credentials_stamp}
    FROM {machine.table} m
    JOIN {space.table} w ON w.{space.id} = m.{machine.workspace}
    JOIN {user.table} u ON u.{user.id} = m.{machine.user}
    JOIN {member.table} p
        ON p.{member.user} = u.{user.id} AND p.{member.content_object} = w.{space.id}
    WHERE m.{machine.digest} = %s AND m.{machine.ended_at} IS NULL
    AND m.{machine.expires_at} > %s AND u.{user.is_active}
    """,
    **TABLES,
)
LOCK = statement("SELECT 1 FROM {space.table} WHERE {space.id} = %s FOR NO KEY UPDATE", **TABLES)
# What calls and usage need. Any other field is read when it is first used.
SESSION = statement(
    """
    SELECT {run.id}, {run.workspace}, {run.person}, {run.profile}, {run.status}, {run.client},
        {run.last_event_number}, {run.last_event_time},
        {run.plan}, {run.turns}, {run.input_tokens}, {run.output_tokens}
    FROM {run.table} WHERE {run.machine} = %s AND {run.session_key} = %s
    """,
    **TABLES,
)
STOPPED = statement(
    """
    SELECT {run.session_key} FROM {run.table}
    WHERE {run.machine} = %s AND {run.status} <> %s AND {run.session_key} IN
    """,
    **TABLES,
)
MARK = statement(
    """
    UPDATE {run.table}
    SET {run.last_event_number} = %s, {run.last_event_time} = %s, {run.last_seen_at} = %s
    WHERE {run.id} = %s
    """,
    **TABLES,
)


def connected(credential: str) -> tuple[Machine, int, int] | None:
    """As `machine_for`, with its workspace's revision and its person's credentials stamp."""
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    for machine in Machine.objects.raw(CONNECTED, [vault.digest(credential), now]):
        return machine, vars(machine)["workspace_revision"], vars(machine)["credentials_stamp"]
    return None


def session_locked(machine: Machine, key: str) -> Run | None:
    """Locks the workspace first, which on SQLite the transaction has done."""
    if connection.features.has_select_for_update:
        with connection.cursor() as cursor:
            cursor.execute(LOCK, [machine.workspace_id])
    return next(iter(Run.objects.raw(SESSION, [machine.pk, key])), None)


def stopped_among(machine: Machine, keys: Collection[str]) -> set[str]:
    if not keys:
        return set()
    with connection.cursor() as cursor:
        places = ", ".join(["%s"] * len(keys))
        cursor.execute(f"{STOPPED} ({places})", [machine.pk, Status.RUNNING.value, *keys])
        return {key for [key] in cursor.fetchall()}


def save_mark(run: Run, seen_at: datetime) -> None:
    seen = connection.ops.adapt_datetimefield_value(seen_at)
    with connection.cursor() as cursor:
        cursor.execute(MARK, [run.last_event_number, run.last_event_time, seen, run.pk])
