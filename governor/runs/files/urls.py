from django.urls import path

from governor.runs.files import views

in_workspace = [
    path("runs/files/<int:file_id>", views.show, name="run_file"),
    path("runs/files/<int:file_id>/download", views.download, name="run_file_download"),
]
