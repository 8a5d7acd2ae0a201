from django.contrib import admin

from agentsettings.web.admin import ReadOnlyAdmin
from governor.runs.models import Run


@admin.register(Run)
class RunAdmin(ReadOnlyAdmin):
    list_display = ["id", "workspace", "profile", "person", "status", "created_at"]
    list_filter = ["status", "source"]
    list_select_related = ["workspace", "profile", "person"]
    search_fields = ["=id", "workspace__slug", "person__email"]
    # What a run was asked and what it said are for its person and the workspace's admins.
    exclude = ["prompt", "plan", "report", "answer", "diff", "token_digest"]
