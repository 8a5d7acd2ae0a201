"""What to request: every GET route in the route table, then searches, filters and late pages."""

from datetime import timedelta
from functools import cached_property

from django.utils import timezone

from agentsettings.workspaces.models import AuditEvent
from governor.runs.models import Run
from profiles.models import Profile
from profiles.views import board
from tests.routes import table
from tests.routes.roles import ADMIN
from tests.support.cast import launch

API = "api/v1/"
UNMEASURED = {
    "w/{workspace}/settings/audit/export",  # These hold every row.
    "w/{workspace}/runs/export",
    f"{API}audit/export",
    f"{API}export",
    f"{API}audit/chain/verify",  # It hashes 10,000 events, and has its own benchmark.
    "w/{workspace}/settings/audit/stream/remove",  # It needs a stream, and reads that one row.
    f"{API}machines/current",  # It takes a machine's credential, and reads that one row.
    "w/{workspace}/settings/slack/link",  # It takes an offer that only Slack's user is sent.
    "w/{workspace}/settings/general/delete",  # These three count every row that they affect.
    "w/{workspace}/settings/profiles/{profile_id}/delete",
    "w/{workspace}/settings/projects/{project}/delete",
}
# These are timed with `count=false`, because an exact count reads every row.
FEEDS = {f"{API}runs", f"{API}decisions", f"{API}audit"}
ROUTES = {
    route: methods["GET"]
    for route, methods in (table.PAGES | {API + r: row for r, row in table.API.items()}).items()
    if "GET" in methods and route not in UNMEASURED
}
# A history is paged one step at a time, so nobody reaches its far end by number.
LAST, LATE = "page=999999", "page=20"
SORTS = [f"sort={way}{by}" for by in ("agent", "mode", "version", "status") for way in ("", "-")]
QUERIES = {
    "w/{workspace}/settings/agents/profiles": [
        *SORTS,
        "sort=-name",
        "q=billing",
        "q=billing+reviewer",
        "q=e",
        "q=helper&sort=-version",
        "q=absent",
        "selected=new",
        "page={middle_page}",
        LAST,
    ],
    "w/{workspace}/settings/agents/profiles/options": [
        "q=billing&usable",
        "q=helper&ids",
        "q=absent",
    ],
    "w/{workspace}/settings/agents/mcps/{mcp}/gains": ["after=search"],
    "w/{workspace}/settings/agents/export": ["format=claude-agent", "profile={profile}"],
    "w/{workspace}/settings/profiles/{profile_id}/versions": ["old=1&new=50", LAST],
    "w/{workspace}/runs": [
        "status=blocked",
        "status=queued",
        "source=chat",
        "project=default",
        "profile={profile}",
        "profile={profile}&source=tool",
        "person=member@example.com",
        "text=billing",
        "text=absent",
        "status=failed&text=absent",
        "before={early_run}",
        "repository=github.com/acme/app",
        "repository=acme/absent",
        "model=absent",
        "rule=absent",
    ],
    "w/{workspace}/runs/{run_id}": [LATE],
    "w/{workspace}/settings/audit": [
        "q=wiki",
        "q=absent",
        "person=member",
        "repository=acme/absent",
        "rule=absent",
        "action=profile.updated",
        "action=workspace.created",
        "outcome=denied",
        "outcome=over_budget",
        "outcome=denied&q=absent",
        "profile={profile_id}",
        "profile={profile_id}&q=absent",
        "run={run_id}",
        "since={spring}&until={summer}",
        "before={early_event}",
    ],
    "w/{workspace}/inbox": [
        "kind=question",
        "kind=tool_approval",
        "status=history",
        "status=history&kind=question",
        "status=history&kind=tool_approval",
        f"status=history&{LATE}",
        LAST,
    ],
    "w/{workspace}/backlog": [LAST],
    "w/{workspace}/schedules/{schedule}/firings": [LATE],
    "w/{workspace}/automations/{automation}/deliveries": [LATE],
    f"{API}profiles": ["q=billing", "q=helper", "q=absent"],
    f"{API}runs": ["status=failed", "status=needs_review", "before={early_run}"],
    f"{API}decisions": [
        "status=pending&limit=50",
        "status=approved",
        "status=withdrawn",
        "status=expired",
        "kind=question",
    ],
    f"{API}audit": ["q=wiki", "q=absent", "outcome=denied", "before={early_event}"],
}
# The route table names the busiest run, profile and server. Idle ones are timed too, because a
# query that finds few rows may have to read far to fill its page.
IDLE = {
    "w/{workspace}/runs/{early_run}": ADMIN,
    "w/{workspace}/settings/agents/mcps/idle": ADMIN,
    "w/{workspace}/settings/profiles/{idle_profile}": ADMIN,
    "w/{workspace}/settings/profiles/{idle_profile}/governor": ADMIN,
    "w/{workspace}/settings/audit?profile={idle_profile}": ADMIN,
}


class Subjects(table.Subjects):
    """One object for each placeholder. The routes that can share a profile or a run do."""

    project = "default"

    def __init__(self, owner, holder):
        super().__init__(owner, holder)
        self.made = {}
        for route in ROUTES:
            route.format_map(self)

    def __getitem__(self, name):
        if name not in self.made:
            self.made[name] = getattr(self, name)
        return self.made[name]

    @cached_property
    def run_id(self):
        return launch(self.holder, self._profile, source="local").run.pk

    @property
    def user_id(self):
        return self.holder.user.pk


def addresses():
    """Each with its placeholders, and the least role that may ask for it."""
    assert QUERIES.keys() <= ROUTES.keys()
    for route, least in ROUTES.items():
        always = ["count=false"] if route in FEEDS else []
        for query in ("", *QUERIES.get(route, ())):
            yield f"{route}?{'&'.join(filter(None, [query, *always]))}".rstrip("?"), least
    yield from IDLE.items()


def landmarks():
    """The placeholders that depend on a workspace's size: far down its lists."""

    def early(model):
        return model.objects.latest("pk").pk // 10

    today = timezone.localdate()
    return {
        "early_run": early(Run),
        "early_event": early(AuditEvent),
        "idle_profile": Profile.objects.get(slug="planner").pk,
        "middle_page": Profile.objects.count() // board.PER_PAGE // 2,
        "spring": today - timedelta(days=270),
        "summer": today - timedelta(days=180),
    }
