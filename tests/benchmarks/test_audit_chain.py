"""How fast events are sealed, verified and streamed, against only reading them.

Each step takes 20,000 events of shell calls, and is timed in CPU. None of them is on a call's path.
"""

import time

import pytest

from agentsettings.workspaces.chain import sealing, verifying
from agentsettings.workspaces.models import AuditEvent, AuditStream
from governor.siem import services, streaming
from tests.support import otlp

pytestmark = pytest.mark.benchmark

EVENTS, LEAST_STREAMED_A_SECOND = 20_000, 200
DETAIL = {
    "arguments": {"command": "git log --oneline -n 20 -- src/billing/invoices.py"},
    "footprint": {"commands": [["git", "log"]], "reads": ["src/billing/invoices.py"]},
}


def test_sealing_verifying_and_streaming_keep_up(owner, workspace, report):
    call = {"actor": owner.user.email, "action": "tool.called", "target": "native.shell"}
    call |= {"outcome": "allowed", "rule": "the level allows it", "run_id": 1, "detail": DETAIL}
    AuditEvent.objects.bulk_create(AuditEvent(workspace=workspace, **call) for _ in range(EVENTS))
    owner.user.has_host_trust = True

    def read():
        for _ in workspace.audit_events.values().iterator():
            pass

    def seal():
        while verifying.standing_of(workspace).sealed_through < newest:
            sealing.seal_new_events()

    def verify(after=0):
        while after is not None:
            stretch = verifying.verify(owner, after=after)
            assert stretch.problems == []
            after = stretch.next

    def stream():
        while behind := AuditStream.objects.filter(sent_through__lt=newest, failures=0).first():
            streaming.send_events.call(behind.pk)

    seconds = {}
    with otlp.receiving() as receiver:
        services.stream_set(owner, url=receiver.url, headers={}, start="oldest")
        newest = workspace.audit_events.first().pk
        for step in (read, seal, verify, stream):
            start = time.thread_time()
            step()
            seconds[step.__name__] = time.thread_time() - start
    rows = [
        {
            "Step": step,
            "Events a second of CPU": f"{EVENTS / took:,.0f}",
            "Against reading": f"{took / seconds['read']:.1f}×",
        }
        for step, took in seconds.items()
    ]
    report("The audit log's chain and stream", rows)
    assert len(receiver.records) > EVENTS
    assert EVENTS / seconds["stream"] > LEAST_STREAMED_A_SECOND
