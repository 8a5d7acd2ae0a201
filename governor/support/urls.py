from allauth.account.decorators import secure_admin_login
from django.urls import path

from agentsettings.workspaces.models import User, Workspace
from governor.runs.models import Run
from governor.support.admins.profiles import ProfileAdmin
from governor.support.admins.runs import RunAdmin
from governor.support.admins.workspaces import UserAdmin, WorkspaceAdmin
from governor.support.site import SupportSite
from profiles.models import Profile

site = SupportSite()
site.login = secure_admin_login(site.login)  # type: ignore[method-assign]
site.register(Workspace, WorkspaceAdmin)
site.register(User, UserAdmin)
site.register(Profile, ProfileAdmin)
site.register(Run, RunAdmin)

urlpatterns = [path("", site.urls)]
