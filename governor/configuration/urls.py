from django.urls import URLPattern

from governor.configuration import api

in_workspace: list[URLPattern] = []

routers = [api.router]
