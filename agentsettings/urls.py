from django.urls import include, path

from agentsettings.server.health import healthz
from agentsettings.web.api import create_api
from agentsettings.workspaces import urls as workspaces
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import Token
from capabilities import urls as capabilities
from governor.configuration import urls as configuration
from governor.inbox import urls as inbox
from governor.learning import urls as learning
from governor.machines import urls as machines
from governor.oauth import urls as oauth
from governor.overview import urls as overview
from governor.runs import urls as runs
from governor.siem import urls as siem
from governor.spend import urls as spend
from governor.triggers import urls as triggers
from profiles import urls as profiles

AREAS = [
    workspaces,
    capabilities,
    profiles,
    inbox,
    runs,
    spend,
    learning,
    triggers,
    machines,
    oauth,
    overview,
    siem,
    configuration,
]

api = create_api([router for area in AREAS for router in area.routers], auth=Token(Right.READ))

urlpatterns = [
    *workspaces.site_wide,
    *profiles.site_wide,
    *oauth.site_wide,
    path("w/<slug:workspace>/", include([route for area in AREAS for route in area.in_workspace])),
    path("accounts/", include(workspaces.accounts)),
    path("admin/", include("governor.support.urls")),
    path("api/v1/", api.urls),
    path("healthz", healthz, name="healthz"),
]

handler400 = "agentsettings.web.refusals.bad_request"
handler403 = "agentsettings.web.refusals.forbidden"
handler404 = "agentsettings.web.refusals.not_found"
handler500 = "agentsettings.web.refusals.server_error"
