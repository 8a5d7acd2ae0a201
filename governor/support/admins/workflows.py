"""The admin for workflow runs. Like that for runs, it shows no free text."""

from django.contrib import admin

from agentsettings.workspaces.models import Workspace
from governor.support import services
from governor.support.admins.base import HistoryAdmin, Operation
from governor.support.lists import belongs_to, in_a_row, link
from governor.support.staff import Power
from governor.triggers.models import WorkflowRun


class WorkflowRunAdmin(HistoryAdmin):
    list_display = ["__str__", "workspace", "name", "status", "source", "ended_at"]
    list_filter = [belongs_to(Workspace, "workspace"), "status", "source"]
    list_select_related = ["workspace"]
    search_fields = ["name", "workspace__slug"]
    search_help_text = "By its workflow's name, or its workspace's slug."
    fields = ["workspace", "name", "source", "trigger", "status", "started_steps", "ended_at"]
    operation = Operation(
        name="cancel",
        title="Cancel workflow run",
        done="Cancelled",
        consequence="The step that is under way is cancelled, and no other starts.",
        power=Power.CANCEL_RUN,
        service=services.cancel_workflow_run,
        applies_to=lambda going: going.ended_at is None,
    )

    @admin.display(description="Its steps' runs")
    def started_steps(self, going: WorkflowRun) -> str:
        return in_a_row(*map(link, going.runs))
