from agentsettings.workspaces.models import AuditEvent


def calls():
    return list(AuditEvent.objects.filter(action__startswith="tool.").order_by("pk"))
