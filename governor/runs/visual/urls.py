from django.urls import path

from governor.runs.visual import views

in_workspace = [path("screenshots/<int:screenshot_id>", views.screenshot, name="screenshot")]
