from governor.runs.cron import CronField, ZoneField
from governor.runs.triggers.forms import TriggerForm


class ScheduleForm(TriggerForm):
    cron = CronField(label="Cron line")
    timezone = ZoneField()

    field_order = ["name", "prompt", "cron", "timezone"]
