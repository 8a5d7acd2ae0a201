import pytest

from governor.runs.models import Run
from governor.runs.views.runs import offers_to
from governor.runs.views.starting import DispatchForm
from governor.triggers.views.triggers import TriggerForm
from profiles.services.editing import profile_update
from tests.support.cast import launch, make_profile
from tests.support.runners import Claimant


@pytest.mark.parametrize("form", [DispatchForm, TriggerForm])
@pytest.mark.parametrize(
    "values", [{"unmapped_model": "gpt-9"}, {"allow_as_subagent": True, "subagent_only": True}]
)
def test_it_is_neither_offered_nor_promoted(owner, api, form, values):
    make_profile(owner, **values)
    offered = str(form(None, owner)["profile"])
    assert ('"coder"' in offered, '"helper"' in offered) == (True, False)
    assert api.post("/profiles/helper/promote").status_code == 409


def test_a_queued_run_fails_if_its_profile_comes_to_require_configuration(owner, profile):
    launch(owner, profile, queue=True)
    profile_update(owner, profile, {"unmapped_model": "gpt-9"})
    assert Claimant(owner).claim() is None
    assert Run.objects.get().status == "failed"


def test_an_action_says_why_its_own_profile_cannot_take_it(owner, api):
    profile = make_profile(owner, actions=[{"label": "Again", "prompt": "Once more."}])
    api.post(f"/runs/{launch(owner, profile).run.pk}/finish", {"status": "succeeded"})
    profile_update(owner, profile, {"allow_as_subagent": True, "subagent_only": True})
    [(_, obstacle)] = offers_to(owner, Run.objects.get())
    assert "only as a subagent" in obstacle
