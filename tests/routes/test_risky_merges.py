"""Where two people's changes, each fine alone, must not be put together unseen."""

import json

from capabilities.mcps.services import server_save, server_update
from capabilities.secrets.references import secret_values
from capabilities.secrets.services import secret_put
from governor.triggers.models import Schedule
from governor.triggers.services import trigger_create, trigger_update
from tests.routes.areas.schedules import WORK
from tests.support.pages import text

FORM = "main form[method=post]"


def test_an_admin_does_not_become_the_author_of_a_prompt_that_they_have_not_seen(member, pages):
    schedule = trigger_create(member, Schedule, cron="0 9 * * *", **WORK)
    tab = pages.get("schedule_edit", schedule.name)
    trigger_update(member, Schedule, schedule.name, prompt="Words typed later")

    answer = pages.submit(tab, FORM, cron="0 6 * * *")

    assert answer.status_code == 409
    assert "Words typed later" in text(answer, ".diff")
    assert Schedule.objects.get().author == member.user


def test_a_credential_is_not_saved_for_a_server_that_has_changed_meanwhile(owner, pages):
    server_save(owner, name="wiki", config={"command": "one"}, enabled=False)
    tab = pages.get("mcp_edit", "wiki")
    server_update(owner, "wiki", config={"command": "another"})
    typed = {"command": "one", "env": {"API_TOKEN": "made-up-value-123456"}}

    assert pages.submit(tab, FORM, config=json.dumps(typed)).status_code == 409
    assert not owner.workspace.secrets.exists()


def test_configure_replaces_no_secret_until_its_question_is_answered(owner, pages):
    config = {"command": "none", "env": {"KEY": "${{ secrets.KEY }}"}}
    server = server_save(owner, name="wiki", config=config, enabled=False)
    server.tools.create(name="get", tier="read", definition={})
    secret_put(owner, "KEY", "the old value")

    asked = pages.submit(pages.get("mcp_configure", "wiki"), FORM, paste_KEY="new", pick_KEY="")

    assert "widens access" in text(asked)
    assert secret_values(owner.workspace.pk, {"KEY"}) == {"KEY": "the old value"}
