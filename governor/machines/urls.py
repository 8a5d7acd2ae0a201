from django.urls import URLPattern

from governor.machines import api

in_workspace: list[URLPattern] = []

routers = [api.router]
