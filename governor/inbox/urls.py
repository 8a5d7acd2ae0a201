from django.urls import path

from governor.inbox import views

in_workspace = [
    path("inbox", views.inbox, name="inbox"),
    path("inbox/count", views.count, name="inbox_count"),
    path("inbox/selected", views.decide_selected, name="inbox_selected"),
    path("inbox/<int:decision_id>", views.decision, name="decision"),
    path("inbox/<int:decision_id>/unmasked", views.unmasked, name="decision_unmasked"),
]
