from agentsettings.workspaces.models import AuditEvent
from profiles.policy.machine import Machine
from profiles.policy.native import footprint_as_json, footprint_of


def log_calls(run, tool, times=1, outcome="allowed"):
    """Gives the run a history, longer than its budgets would allow."""
    call = {"actor": run.person.email, "action": "tool.called", "target": tool, "outcome": outcome}
    AuditEvent.objects.bulk_create(
        AuditEvent(workspace=run.workspace, run_id=run.pk, profile_id=run.profile_id, **call)
        for _ in range(times)
    )


def log_native_call(run, subject, *, tool="native.shell", outcome="allowed", **detail):
    """`subject` is the command, path or address."""
    name = {"native.shell": "command", "native.web": "url"}.get(tool, "path")
    footprint = footprint_as_json(footprint_of(tool, {name: subject}, Machine()))
    return run.workspace.audit_events.create(
        run_id=run.pk,
        profile_id=run.profile_id,
        actor=run.person.email,
        action="tool.called",
        target=tool,
        outcome=outcome,
        rule=f"the rule {detail['rule']}" if "rule" in detail else "native tool",
        detail={"arguments": {name: subject}, "footprint": footprint, **detail},
    )
