from django.urls import path

from governor.inbox import api, views
from governor.inbox.notifications import views as notifications

in_workspace = [
    path("inbox", views.inbox, name="inbox"),
    path("inbox/count", views.count, name="inbox_count"),
    path("inbox/selected", views.decide_selected, name="inbox_selected"),
    path("inbox/<int:decision_id>", views.decision, name="decision"),
    path("inbox/<int:decision_id>/unmasked", views.unmasked, name="decision_unmasked"),
    path("settings/notifications", notifications.channel_list, name="notifications"),
    path("settings/notifications/new", notifications.channel_new, name="channel_new"),
    path(
        "settings/notifications/<int:channel_id>/test",
        notifications.channel_test,
        name="channel_test",
    ),
    path(
        "settings/notifications/<int:channel_id>/delete",
        notifications.channel_delete,
        name="channel_delete",
    ),
]

routers = [api.router, api.notifications_router]
