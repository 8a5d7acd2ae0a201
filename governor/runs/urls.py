from django.urls import path

from governor.runs.api import claims as claims_api
from governor.runs.api import files as files_api
from governor.runs.api import runs as runs_api
from governor.runs.views import connect, files, listing, runners, runs, starting

in_workspace = [
    path("runs", listing.run_list, name="runs"),
    path("runs/export", listing.run_export, name="run_export"),
    path("runs/new", starting.run_new, name="run_new"),
    path("runs/<int:run_id>", runs.run_detail, name="run"),
    path("runs/<int:run_id>/cancel", runs.cancel, name="run_cancel"),
    path("runs/<int:run_id>/follow-up", starting.follow_up, name="run_follow_up"),
    path("runs/<int:run_id>/actions/<int:number>", runs.take_action, name="run_action"),
    path("settings/profiles/<int:profile_id>/connect", connect.connect, name="profile_connect"),
    path("runs/<int:run_id>/batches/<int:number>/cancel", runs.cancel_batch, name="batch_cancel"),
    path("runs/files/<int:file_id>", files.show, name="run_file"),
    path("runs/files/<int:file_id>/download", files.download, name="run_file_download"),
    path("screenshots/<int:screenshot_id>", files.screenshot, name="screenshot"),
    path("settings/runners", runners.runner_list, name="runners"),
    path("settings/runners/tokens/new", runners.token_new, name="runner_token_new"),
    path(
        "settings/runners/tokens/<int:token_id>/revoke",
        runners.token_revoke,
        name="runner_token_revoke",
    ),
]

routers = [runs_api.router, claims_api.router, files_api.router]
