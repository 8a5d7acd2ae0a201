from governor.support.admins.base import ReadOnlyAdmin


class WorkspaceAdmin(ReadOnlyAdmin):
    list_display = ["name", "slug", "autonomy_level", "created_at"]
    search_fields = ["name", "slug"]


class UserAdmin(ReadOnlyAdmin):
    list_display = ["email", "name", "is_active", "is_staff", "last_login"]
    fields = ["email", "name", "is_active", "is_staff", "is_superuser", "last_login", "created_at"]
    search_fields = ["email", "name"]
