from allauth.account.models import EmailAddress
from django.contrib import admin
from django.contrib.auth.models import Group
from django_tasks_db.models import DBTaskResult

from agentsettings.web.admin import ReadOnlyAdmin
from agentsettings.workspaces.models import User, Workspace

# Other apps register pages for these, which are editable or of no use to support.
admin.site.unregister([Group, EmailAddress, DBTaskResult])


@admin.register(Workspace)
class WorkspaceAdmin(ReadOnlyAdmin):
    list_display = ["name", "slug", "autonomy_level", "created_at"]
    search_fields = ["name", "slug"]


@admin.register(User)
class UserAdmin(ReadOnlyAdmin):
    list_display = ["email", "name", "is_active", "is_staff", "last_login"]
    fields = ["email", "name", "is_active", "is_staff", "is_superuser", "last_login", "created_at"]
    search_fields = ["email", "name"]
