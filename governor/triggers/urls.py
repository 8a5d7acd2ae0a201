from django.urls import path

from governor.triggers.api import backlog as backlog_api
from governor.triggers.api import slack
from governor.triggers.api import triggers as triggers_api
from governor.triggers.api import workflows as workflows_api
from governor.triggers.models import Automation, Schedule
from governor.triggers.views import backlog, chat, triggers, workflows
from governor.triggers.views.triggers import AutomationForm, ScheduleForm

SCHEDULE = {"kind": Schedule}
SCHEDULE_FORM = {**SCHEDULE, "form_class": ScheduleForm}
AUTOMATION = {"kind": Automation}
AUTOMATION_FORM = {**AUTOMATION, "form_class": AutomationForm}

in_workspace = [
    path("schedules", triggers.trigger_list, SCHEDULE, name="schedules"),
    path("schedules/new", triggers.schedule_new, name="schedule_new"),
    path("schedules/<name>/firings", triggers.schedule_detail, name="schedule"),
    path("schedules/<name>/edit", triggers.trigger_edit, SCHEDULE_FORM, name="schedule_edit"),
    path("schedules/<name>/pause", triggers.trigger_pause, SCHEDULE, name="schedule_pause"),
    path("schedules/<name>/delete", triggers.trigger_delete, SCHEDULE, name="schedule_delete"),
    path("schedules/<name>/run", triggers.schedule_run, name="schedule_run"),
    path(
        "settings/profiles/<int:profile_id>/audits/schedule",
        triggers.evaluation_schedule,
        name="golden_schedule",
    ),
    path("automations", triggers.trigger_list, AUTOMATION, name="automations"),
    path("automations/new", triggers.automation_new, name="automation_new"),
    path("automations/pull-requests", triggers.pull_requests_count, name="pull_requests_count"),
    path("automations/<name>/deliveries", triggers.automation_detail, name="automation"),
    path("automations/<name>/edit", triggers.trigger_edit, AUTOMATION_FORM, name="automation_edit"),
    path("automations/<name>/pause", triggers.trigger_pause, AUTOMATION, name="automation_pause"),
    path(
        "automations/<name>/delete", triggers.trigger_delete, AUTOMATION, name="automation_delete"
    ),
    path("automations/<name>/secret", triggers.automation_secret, name="automation_secret"),
    path("workflows", workflows.workflow_list, name="workflows"),
    path("workflows/new", workflows.workflow_new, name="workflow_new"),
    path("workflows/example", workflows.example_add, name="workflow_example"),
    path("workflows/runs", workflows.run_list, name="workflow_runs"),
    path("workflows/runs/<int:run_id>", workflows.progress, name="workflow_run"),
    path("workflows/runs/<int:run_id>/cancel", workflows.cancel, name="workflow_cancel"),
    path("workflows/runs/<int:run_id>/retry", workflows.retry, name="workflow_retry"),
    path("workflows/<name>/steps", workflows.workflow_detail, name="workflow"),
    path("workflows/<name>/edit", workflows.workflow_edit, name="workflow_edit"),
    path("workflows/<name>/delete", workflows.workflow_delete, name="workflow_delete"),
    path("workflows/<name>/start", workflows.workflow_start, name="workflow_start"),
    path("backlog", backlog.item_list, name="backlog"),
    path("backlog/<slug:name>/new", backlog.item_new, name="backlog_new"),
    path("backlog/<int:item_id>/edit", backlog.item_edit, name="backlog_edit"),
    path("backlog/<int:item_id>/mark", backlog.item_mark, name="backlog_mark"),
    path("backlog/<int:item_id>/done", backlog.item_done, name="backlog_done"),
    path("backlog/<int:item_id>/delete", backlog.item_delete, name="backlog_delete"),
    path("backlog/<int:item_id>/dispatch", backlog.item_dispatch, name="backlog_dispatch"),
    path("terminal", chat.terminal, name="terminal"),
    path("chat/slack", slack.slash_command, name="slack_command"),
    path("settings/slack", chat.slack_settings, name="slack"),
    path("settings/slack/secret", chat.secret_set, name="slack_secret"),
    path("settings/slack/disconnect", chat.disconnect, name="slack_disconnect"),
    path("settings/slack/link", chat.link, name="slack_link"),
    path("settings/slack/links/<int:link_id>/delete", chat.unlink, name="slack_unlink"),
]

routers = [
    backlog_api.router,
    slack.router,
    triggers_api.schedules_router,
    triggers_api.automations_router,
    workflows_api.router,
]
