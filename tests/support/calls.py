from agentsettings.workspaces.models import AuditEvent


def log_calls(run, tool, times=1, outcome="allowed"):
    """Gives the run a history, longer than its budgets would allow."""
    call = {"actor": run.person.email, "action": "tool.called", "target": tool, "outcome": outcome}
    AuditEvent.objects.bulk_create(
        AuditEvent(workspace=run.workspace, run_id=run.pk, profile_id=run.profile_id, **call)
        for _ in range(times)
    )
