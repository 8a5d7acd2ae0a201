from django.urls import path

from governor.runs.backlog import views

in_workspace = [
    path("backlog", views.item_list, name="backlog"),
    path("backlog/<slug:name>/new", views.item_new, name="backlog_new"),
    path("backlog/<int:item_id>/edit", views.item_edit, name="backlog_edit"),
    path("backlog/<int:item_id>/mark", views.item_mark, name="backlog_mark"),
    path("backlog/<int:item_id>/done", views.item_done, name="backlog_done"),
    path("backlog/<int:item_id>/delete", views.item_delete, name="backlog_delete"),
    path("backlog/<int:item_id>/dispatch", views.item_dispatch, name="backlog_dispatch"),
]
