from django.urls import URLPattern

in_workspace: list[URLPattern] = []
