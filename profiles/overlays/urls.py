from django.urls import include, path

from profiles.overlays import views

below_a_profile = [
    path("overlays", views.overlays, name="profile_overlays"),
    path("overlays/personal", views.personal_edit, name="personal_overlay"),
    path("overlays/projects/<slug:name>", views.project_edit, name="project_overlay"),
    path("activate", views.activate, name="profile_activate"),
]
in_workspace = [
    path("settings/profiles/<int:profile_id>/", include(below_a_profile)),
    path("settings/agents/profiles/deactivate", views.deactivate, name="profile_deactivate"),
]
