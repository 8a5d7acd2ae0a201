from django.urls import path

from governor.runs.automations import views
from governor.runs.automations.models import Automation
from governor.runs.triggers import views as shared
from governor.runs.triggers.forms import TriggerForm

KIND = {"kind": Automation}
FORM = {**KIND, "form_class": TriggerForm}

in_workspace = [
    path("automations", shared.trigger_list, KIND, name="automations"),
    path("automations/new", views.automation_new, name="automation_new"),
    path("automations/<name>/deliveries", views.automation_detail, name="automation"),
    path("automations/<name>/edit", shared.trigger_edit, FORM, name="automation_edit"),
    path("automations/<name>/pause", shared.trigger_pause, KIND, name="automation_pause"),
    path("automations/<name>/delete", shared.trigger_delete, KIND, name="automation_delete"),
    path("automations/<name>/secret", views.automation_secret, name="automation_secret"),
]
