from django.urls import path

from capabilities.skills import views

in_workspace = [
    path("settings/agents/skills", views.gallery, name="skills"),
    path("settings/agents/skills/new", views.skill_new, name="skill_new"),
    path("settings/agents/skills/preview", views.preview, name="skill_preview"),
    path("settings/agents/skills/export", views.export_all, name="skills_export"),
    path("settings/agents/skills/<slug:name>/edit", views.editor, name="skill"),
    path("settings/agents/skills/<slug:name>/export", views.export_one, name="skill_export"),
    path("settings/agents/skills/<slug:name>/delete", views.skill_delete, name="skill_delete"),
]
