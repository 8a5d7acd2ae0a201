from django.urls import path

from governor.inbox.notifications import views

in_workspace = [
    path("settings/notifications", views.channel_list, name="notifications"),
    path("settings/notifications/new", views.channel_new, name="channel_new"),
    path("settings/notifications/<int:channel_id>/test", views.channel_test, name="channel_test"),
    path(
        "settings/notifications/<int:channel_id>/delete",
        views.channel_delete,
        name="channel_delete",
    ),
]
