from django.urls import path

from governor.runs.views import connect, listing, runs

in_workspace = [
    path("runs", listing.run_list, name="runs"),
    path("runs/<int:run_id>", runs.run_detail, name="run"),
    path("runs/<int:run_id>/cancel", runs.cancel, name="run_cancel"),
    path("settings/profiles/<int:profile_id>/connect", connect.connect, name="profile_connect"),
]
