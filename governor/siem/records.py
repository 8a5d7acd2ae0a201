"""Events and seals as OTLP log records, in the protocol's JSON encoding."""

import hashlib
import json
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID, uuid4

from django.conf import settings
from django.utils import timezone

from agentsettings.common.characters import storable
from agentsettings.workspaces.models import AuditEvent, AuditSeal, Workspace
from agentsettings.workspaces.models.audit import Outcome

Record = dict[str, Any]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
INFO, WARN = (9, "INFO"), (13, "WARN")
WARNINGS = {Outcome.DENIED, Outcome.OVER_BUDGET, Outcome.FAILED, Outcome.BLOCK}
COLUMNS = [
    "id", "actor", "action", "target", "outcome", "rule", "run_id", "profile_id",
    "profile_version", "amends", "project", "repository", "rule_name", "approved_by",
]  # fmt: skip


def of_event(event: AuditEvent, *, with_detail: bool = True) -> Record:
    facts = {name: getattr(event, name) for name in COLUMNS}
    # As text, since a SIEM would make a column of every argument that an agent names.
    facts["detail"] = json.dumps(event.detail) if with_detail else '{"too_large": true}'
    # A restore hands out ids again, so the id alone would make a new event look like a repeat.
    uid = _uid(event.workspace_id, event.pk, _nanoseconds(event.created_at))
    severity = WARN if event.outcome in WARNINGS else INFO
    record = _record(event.action, str(event), uid, event.created_at, facts, severity)
    return record | {"observedTimeUnixNano": _nanoseconds(event.arrived_at or event.created_at)}


def of_seal(seal: AuditSeal) -> Record:
    facts = {"head": seal.head, "sealed_through": seal.last_id}
    text = f"The audit log is sealed through event {seal.last_id}"
    return _record("audit.sealed", text, _uid(seal.head), seal.sealed_at, facts)


def of_test(by: str) -> Record:
    text = "A test from Agent Settings"
    return _record("audit_stream.test", text, uuid4(), timezone.now(), {"actor": by})


def request_of(workspace: Workspace, records: list[Record]) -> bytes:
    source = {
        "service.name": "agentsettings",
        "agentsettings.url": settings.PUBLIC_URL,
        "agentsettings.workspace": workspace.slug,
    }
    scope = {"scope": {"name": "agentsettings.audit"}, "logRecords": records}
    logs = {"resource": {"attributes": _attributes(source)}, "scopeLogs": [scope]}
    return json.dumps({"resourceLogs": [logs]}).encode()


def _record(
    name: str,
    text: str,
    uid: UUID,
    at: datetime,
    facts: dict[str, Any],
    severity: tuple[int, str] = INFO,
) -> Record:
    named = {f"agentsettings.audit.{key}": value for key, value in facts.items()}
    return {
        "timeUnixNano": _nanoseconds(at),
        "observedTimeUnixNano": _nanoseconds(at),
        "severityNumber": severity[0],
        "severityText": severity[1],
        "eventName": f"agentsettings.{name}",
        "body": _value(text),
        "attributes": _attributes({"log.record.uid": str(uid), **named}),
    }


def _attributes(named: dict[str, Any]) -> list[Record]:
    filled = {key: value for key, value in named.items() if value not in (None, "")}
    return [{"key": key, "value": _value(value)} for key, value in filled.items()]


def _value(value: int | str) -> Record:
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": storable(value)}


def _nanoseconds(at: datetime) -> str:
    return str(max(0, (at - EPOCH) // timedelta(microseconds=1)) * 1000)


def _uid(*parts: object) -> UUID:
    return UUID(bytes=hashlib.sha256(repr(parts).encode()).digest()[:16], version=4)
