from django.urls import path

from governor.runs.chat import slack, views

in_workspace = [
    path("chat/slack", slack.slash_command, name="slack_command"),
    path("settings/slack", views.overview, name="slack"),
    path("settings/slack/secret", views.secret_set, name="slack_secret"),
    path("settings/slack/disconnect", views.disconnect, name="slack_disconnect"),
    path("settings/slack/link", views.link, name="slack_link"),
    path("settings/slack/links/<int:link_id>/delete", views.unlink, name="slack_unlink"),
]
