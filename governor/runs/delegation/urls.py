from django.urls import path

from governor.runs.delegation import views

in_workspace = [
    path("runs/<int:run_id>/batches/<int:number>/cancel", views.cancel_batch, name="batch_cancel")
]
