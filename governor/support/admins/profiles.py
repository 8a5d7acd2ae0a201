from governor.support.admins.base import ReadOnlyAdmin


class ProfileAdmin(ReadOnlyAdmin):
    list_display = ["name", "slug", "workspace", "default_agent", "version", "enabled"]
    list_filter = ["enabled", "is_workspace_default", "default_agent"]
    search_fields = ["name", "slug", "workspace__slug"]
