from django.urls import path

from governor.siem import api, views

in_workspace = [
    path("settings/audit/handover", views.handover, name="audit_handover"),
    path("settings/audit/chain/restart", views.chain_restart, name="audit_chain_restart"),
    path("settings/audit/stream", views.stream_set, name="audit_stream"),
    path("settings/audit/stream/test", views.stream_test, name="audit_stream_test"),
    path("settings/audit/stream/remove", views.stream_remove, name="audit_stream_remove"),
]

routers = [api.router]
