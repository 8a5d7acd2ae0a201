from django.urls import path
from ninja import Router

from governor.oauth import endpoints, views

site_wide = [
    path(".well-known/oauth-protected-resource/mcp", endpoints.resource_metadata),
    path(".well-known/oauth-authorization-server", endpoints.server_metadata),
    path("oauth/register", endpoints.register, name="oauth_register"),
    path("oauth/authorize", views.authorize, name="oauth_authorize"),
    path("oauth/token", endpoints.token, name="oauth_token"),
    path("oauth/revoke", endpoints.revoke, name="oauth_revoke"),
]

in_workspace = [
    path("settings/clients", views.client_list, name="clients"),
    path(
        "settings/clients/<int:run_id>/disconnect",
        views.client_disconnect,
        name="client_disconnect",
    ),
]

routers: list[Router] = []
