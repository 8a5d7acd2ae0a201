from django.urls import path

from capabilities.scripts import views

in_workspace = [
    path("settings/agents/scripts", views.script_list, name="scripts"),
    path("settings/agents/scripts/new", views.script_new, name="script_new"),
    path("settings/agents/scripts/<slug:name>/edit", views.script_edit, name="script_edit"),
    path("settings/agents/scripts/<slug:name>/delete", views.script_delete, name="script_delete"),
]
