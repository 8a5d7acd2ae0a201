from allauth.account.models import EmailAddress
from django.contrib import admin
from django.contrib.auth.models import Group

from agentsettings.web.admin import ReadOnlyAdmin
from agentsettings.workspaces.models import User, Workspace

# Other apps register editable pages for these; nothing is edited here.
admin.site.unregister([Group, EmailAddress])


@admin.register(Workspace)
class WorkspaceAdmin(ReadOnlyAdmin):
    list_display = ["name", "slug", "autonomy_level", "created_at"]
    search_fields = ["name", "slug"]


@admin.register(User)
class UserAdmin(ReadOnlyAdmin):
    list_display = ["email", "name", "is_active", "is_staff", "last_login"]
    fields = ["email", "name", "is_active", "is_staff", "is_superuser", "last_login", "created_at"]
    search_fields = ["email", "name"]
