from governor.triggers.models import Schedule
from governor.triggers.workflows.definitions import workflow_create
from tests.support.cast import make_profile


def test_a_schedule_is_pinned_and_has_no_more_access_than_its_creator(connect, owner):
    make_profile(owner, "Wide", capability_allowlist=["supacloud.full"])
    agent = connect(capability_allowlist=["schedule.create"], autonomy_level="autonomous")
    work = {"name": "tidy", "prompt": "Tidy up", "cron": "0 9 * * *"}
    assert "more access" in agent.refusal("schedule.create", profile="wide", **work)
    workflow_create(owner, name="wide", steps=[{"prompt": "Go", "profile": "wide"}])
    assert "'workflow' was unexpected" in agent.refusal("schedule.create", workflow="wide", **work)
    agent.result("schedule.create", **work)
    assert Schedule.objects.get().profile.slug == "helper"
