from django.urls import path

from governor.runs.schedules import views
from governor.runs.schedules.forms import ScheduleForm
from governor.runs.schedules.models import Schedule
from governor.runs.triggers import views as shared

KIND = {"kind": Schedule}
FORM = {**KIND, "form_class": ScheduleForm}

in_workspace = [
    path("schedules", shared.trigger_list, KIND, name="schedules"),
    path("schedules/new", views.schedule_new, name="schedule_new"),
    path("schedules/<name>/firings", views.schedule_detail, name="schedule"),
    path("schedules/<name>/edit", shared.trigger_edit, FORM, name="schedule_edit"),
    path("schedules/<name>/pause", shared.trigger_pause, KIND, name="schedule_pause"),
    path("schedules/<name>/delete", shared.trigger_delete, KIND, name="schedule_delete"),
    path("schedules/<name>/run", views.schedule_run, name="schedule_run"),
]
