from django.urls import path

from governor.runs.queue import views

in_workspace = [
    path("settings/runners", views.runner_list, name="runners"),
    path("settings/runners/tokens/new", views.token_new, name="runner_token_new"),
    path(
        "settings/runners/tokens/<int:token_id>/revoke",
        views.token_revoke,
        name="runner_token_revoke",
    ),
]
