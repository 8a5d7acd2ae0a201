from django.urls import path

from governor.learning import views

in_workspace = [
    path(
        "settings/profiles/<int:profile_id>/governor", views.governor_view, name="profile_governor"
    ),
    path("settings/profiles/<int:profile_id>/governor/lift", views.lift, name="freeze_lift"),
    path("settings/proposals/<int:proposal_id>", views.decide, name="proposal_decide"),
    path("runs/<int:run_id>/rate", views.rate, name="run_rate"),
]
