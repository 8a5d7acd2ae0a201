from governor.runs.models import Screenshot
from tests.routes.roles import MEMBER, READ_ONLY
from tests.support.cast import launch
from tests.support.images import picture

PAGES = {"w/{workspace}/screenshots/{screenshot_id}": READ_ONLY}
API = {"runs/{run_id}/screenshots": {"POST": MEMBER}}
BODIES = {"runs/{run_id}/screenshots": {"moment": "after", "route": "/", "viewport": "800x600"}}


class Subjects:
    @property
    def screenshot_id(self):
        return Screenshot.objects.create(run=launch(self.holder).run, jpeg=picture("JPEG")).pk
