"""The three statements on the path of every call. Built by the ORM, they would double its cost."""

import json
from typing import Any

from django.db import connection
from django.utils import timezone

REVISION_FOR_TOKEN = """
    SELECT workspace.revision FROM runs_run run
    JOIN workspaces_workspace workspace ON workspace.id = run.workspace_id
    JOIN workspaces_user person ON person.id = run.person_id
    WHERE run.token_digest = %s AND run.status = 'running' AND person.is_active
"""
TAKE_READ = """
    INSERT INTO gateway_readwindow AS used (run_id, minute, calls) VALUES (%s, %s, 1)
    ON CONFLICT (run_id) DO UPDATE SET
        calls = CASE WHEN used.minute < excluded.minute THEN 1 ELSE used.calls + 1 END,
        minute = CASE WHEN used.minute < excluded.minute THEN excluded.minute ELSE used.minute END
    WHERE used.minute < excluded.minute OR used.calls < %s
"""


def revision_for_token(digest: str) -> int | None:
    """The revision of the token's workspace, or None if the token opens nothing."""
    with connection.cursor() as cursor:
        cursor.execute(REVISION_FOR_TOKEN, [digest])
        row = cursor.fetchone()
    return row[0] if row else None


def take_read(run_id: int, minute: int, limit: int) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(TAKE_READ, [run_id, minute, limit])
        return bool(cursor.rowcount)


def insert_audit_event(detail: dict[str, Any], **columns: Any) -> int:
    columns["detail"] = json.dumps(detail)
    columns["created_at"] = connection.ops.adapt_datetimefield_value(timezone.now())
    names, slots = ", ".join(columns), ", ".join(["%s"] * len(columns))
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO workspaces_auditevent ({names}) VALUES ({slots}) RETURNING id",
            list(columns.values()),
        )
        return int(cursor.fetchall()[0][0])
