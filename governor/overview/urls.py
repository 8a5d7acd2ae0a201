from django.urls import path
from ninja import Router

from governor.overview import views

in_workspace = [
    path("overview", views.overview, name="overview"),
    path("overview/refused", views.refused_calls, name="refused_calls"),
    path("overview/people", views.active_people, name="active_people"),
    path("overview/machines", views.active_machines, name="active_machines"),
]

routers: list[Router] = []
