from django.urls import path

from agentsettings.workspaces.models import ApiToken, AuditEvent, User, Workspace
from governor.runs.models import Run
from governor.runs.queue.models import RunnerToken
from governor.support.admins.audit import AuditEventAdmin
from governor.support.admins.profiles import ProfileAdmin, ProfileVersionAdmin
from governor.support.admins.runs import RunAdmin
from governor.support.admins.tokens import ApiTokenAdmin, RunnerTokenAdmin
from governor.support.admins.workspaces import UserAdmin, WorkspaceAdmin
from governor.support.site import SupportSite
from profiles.models import Profile, ProfileVersion

site = SupportSite()
site.disable_action("delete_selected")
site.register(Workspace, WorkspaceAdmin)
site.register(User, UserAdmin)
site.register(Profile, ProfileAdmin)
site.register(ProfileVersion, ProfileVersionAdmin)
site.register(Run, RunAdmin)
site.register(ApiToken, ApiTokenAdmin)
site.register(RunnerToken, RunnerTokenAdmin)
site.register(AuditEvent, AuditEventAdmin)

urlpatterns = [path("", site.urls)]
