from django.urls import path

from capabilities.secrets import views

in_workspace = [
    path("settings/secrets", views.secret_list, name="secrets"),
    path("settings/secrets/new", views.secret_new, name="secret_new"),
    path("settings/secrets/<slug:name>/replace", views.secret_replace, name="secret_replace"),
    path("settings/secrets/<slug:name>/delete", views.secret_delete, name="secret_delete"),
]
