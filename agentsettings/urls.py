from importlib import import_module

from django.urls import include, path

from agentsettings.api import create_api
from agentsettings.web.health import healthz

# Each has an `api.router`, and in `urls` any of `in_workspace` and `site_wide`.
AREAS = [
    "agentsettings.workspaces",
    "capabilities.mcps",
    "capabilities.secrets",
    "capabilities.skills",
    "capabilities.memories",
    "capabilities.scripts",
    "profiles",
    "profiles.overlays",
    "governor.inbox",
    "governor.inbox.notifications",
    "governor.runs",
    "governor.runs.delegation",
    "governor.runs.files",
    "governor.runs.visual",
    "governor.runs.queue",
    "governor.runs.backlog",
    "governor.runs.chat",
    "governor.learning",
    "governor.learning.golden",
    "governor.runs.schedules",
    "governor.runs.automations",
]

api = create_api(*(import_module(f"{area}.api").router for area in AREAS))
site_wide, in_workspace = (
    [route for area in AREAS for route in getattr(import_module(f"{area}.urls"), name, [])]
    for name in ("site_wide", "in_workspace")
)

urlpatterns = [
    *site_wide,
    path("w/<slug:workspace>/", include(in_workspace)),
    path("accounts/", include("agentsettings.workspaces.account_urls")),
    path("admin/", include("governor.support.urls")),
    path("api/v1/", api.urls),
    path("healthz", healthz, name="healthz"),
]

handler400 = "agentsettings.web.refusals.bad_request"
handler403 = "agentsettings.web.refusals.forbidden"
handler404 = "agentsettings.web.refusals.not_found"
handler500 = "agentsettings.web.refusals.server_error"
