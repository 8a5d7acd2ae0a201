from django.urls import path

from governor.spend import api, views

in_workspace = [
    path("usage", views.usage, name="usage"),
    path("usage/export", views.usage_export, name="usage_export"),
]

routers = [api.router]
