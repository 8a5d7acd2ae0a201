from governor.triggers.automations import automation_create
from governor.triggers.models import Schedule
from governor.triggers.services import trigger_create
from tests.routes.roles import ADMIN, ANYONE, MEMBER, MEMBER_DIALOG, READ_ONLY

ACTION = {"POST": MEMBER}
OWN_RESOURCE = {"GET": MEMBER, "PATCH": MEMBER, "DELETE": MEMBER}
WORK = {"name": "tidy", "project": "default", "prompt": "Tidy up"}

PAGES = {
    "w/{workspace}/schedules": READ_ONLY,
    "w/{workspace}/schedules/new": MEMBER_DIALOG,
    "w/{workspace}/schedules/{schedule}/firings": READ_ONLY,
    "w/{workspace}/schedules/{schedule}/edit": MEMBER_DIALOG,
    "w/{workspace}/schedules/{schedule}/pause": ACTION,
    "w/{workspace}/schedules/{schedule}/delete": MEMBER_DIALOG,
    "w/{workspace}/schedules/{schedule}/run": ACTION,
    "w/{workspace}/automations": READ_ONLY,
    "w/{workspace}/automations/pull-requests": {"POST": ADMIN},
    "w/{workspace}/automations/new": MEMBER_DIALOG,
    "w/{workspace}/automations/{automation}/deliveries": READ_ONLY,
    "w/{workspace}/automations/{automation}/edit": MEMBER_DIALOG,
    "w/{workspace}/automations/{automation}/pause": ACTION,
    "w/{workspace}/automations/{automation}/delete": MEMBER_DIALOG,
    "w/{workspace}/automations/{automation}/secret": MEMBER_DIALOG,
}
API = {
    "schedules": MEMBER_DIALOG,
    "schedules/{schedule}": OWN_RESOURCE,
    "schedules/{schedule}/run": ACTION,
    "automations": MEMBER_DIALOG,
    "automations/{automation}": OWN_RESOURCE,
    "automations/{automation}/secret": ACTION,
    "hooks/{hook}": {"POST": ANYONE},
}


class Subjects:
    @property
    def schedule(self):
        return trigger_create(self.holder, Schedule, cron="0 9 * * *", **WORK).name

    @property
    def automation(self):
        return automation_create(self.holder, **WORK)[0].name

    @property
    def hook(self):
        return automation_create(self.holder, **WORK)[0].hook
