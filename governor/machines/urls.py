from django.urls import path

from governor.machines import api, views

in_workspace = [
    path("get-started/progress", views.progress, name="machine_progress"),
    path("settings/machines", views.machine_list, name="machines"),
    path("settings/machines/<int:machine_id>/revoke", views.revoke, name="machine_revoke"),
]

routers = [api.router]
