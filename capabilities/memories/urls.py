from django.urls import path

from capabilities.memories import views

in_workspace = [
    path("settings/agents/memory", views.memory_list, name="memories"),
    path("settings/agents/memory/new", views.memory_new, name="memory_new"),
    path("settings/agents/memory/<int:memory_id>", views.memory_edit, name="memory_edit"),
    path(
        "settings/agents/memory/<int:memory_id>/delete", views.memory_delete, name="memory_delete"
    ),
]
