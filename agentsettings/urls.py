from allauth.account import views as account
from allauth.account.decorators import secure_admin_login
from django.contrib import admin
from django.urls import include, path

from agentsettings.api import create_api
from agentsettings.web.health import healthz
from agentsettings.workspaces import api as workspaces_api
from agentsettings.workspaces import urls as workspaces_urls
from capabilities.mcps import api as mcps_api
from capabilities.mcps import urls as mcps_urls
from capabilities.secrets import api as secrets_api
from capabilities.secrets import urls as secrets_urls
from governor.inbox import api as inbox_api
from governor.inbox import urls as inbox_urls
from governor.runs import api as runs_api
from governor.runs import urls as runs_urls
from profiles import api as profiles_api
from profiles import urls as profiles_urls
from profiles.formats import api as formats_api

api = create_api(
    workspaces_api.router,
    mcps_api.router,
    secrets_api.router,
    profiles_api.router,
    formats_api.router,
    inbox_api.router,
    runs_api.router,
)

admin.site.login = secure_admin_login(admin.site.login)  # type: ignore[method-assign]
admin.site.site_header = admin.site.site_title = "Agent Settings support"

in_workspace = [
    *workspaces_urls.in_workspace,
    *mcps_urls.in_workspace,
    *secrets_urls.in_workspace,
    *profiles_urls.in_workspace,
    *inbox_urls.in_workspace,
    *runs_urls.in_workspace,
]

urlpatterns = [
    *workspaces_urls.site_wide,
    *profiles_urls.site_wide,
    path("w/<slug:workspace>/", include(in_workspace)),
    path("accounts/login/", account.login, name="account_login"),
    path("accounts/logout/", account.logout, name="account_logout"),
    path("accounts/inactive/", account.account_inactive, name="account_inactive"),
    path("accounts/password/change/", account.password_change, name="account_change_password"),
    path("admin/", admin.site.urls),
    path("api/v1/", api.urls),
    path("healthz", healthz, name="healthz"),
]

handler400 = "agentsettings.web.refusals.bad_request"
handler403 = "agentsettings.web.refusals.forbidden"
handler404 = "agentsettings.web.refusals.not_found"
handler500 = "agentsettings.web.refusals.server_error"
