from django.urls import path

from governor.runs.views import actions, connect, listing, runs, starting

in_workspace = [
    path("runs", listing.run_list, name="runs"),
    path("runs/new", starting.run_new, name="run_new"),
    path("runs/<int:run_id>", runs.run_detail, name="run"),
    path("runs/<int:run_id>/cancel", runs.cancel, name="run_cancel"),
    path("runs/<int:run_id>/follow-up", starting.follow_up, name="run_follow_up"),
    path("runs/<int:run_id>/actions/<int:number>", actions.take, name="run_action"),
    path("terminal", starting.terminal, name="terminal"),
    path("settings/profiles/<int:profile_id>/connect", connect.connect, name="profile_connect"),
]
