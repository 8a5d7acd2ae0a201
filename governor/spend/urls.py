from django.urls import path

from governor.spend import api, views
from governor.spend.caps import api as caps_api
from governor.spend.caps import views as caps

in_workspace = [
    path("usage", views.usage, name="usage"),
    path("usage/export", views.usage_export, name="usage_export"),
    path("caps", caps.cap_list, name="caps"),
    path("caps/new", caps.cap_new, name="cap_new"),
    path("caps/<int:cap_id>/edit", caps.cap_edit, name="cap_edit"),
    path("caps/<int:cap_id>/delete", caps.cap_delete, name="cap_delete"),
]

routers = [api.router, caps_api.router]
