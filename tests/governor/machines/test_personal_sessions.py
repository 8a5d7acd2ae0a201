"""Sessions of a person whose active profile is one of their own."""

from capabilities.skills.services import skill_create
from governor.runs.models import Run
from profiles.personal.services import personal_profile_create, personal_profile_delete
from profiles.policy.portable import access_from_json
from profiles.services.active import active_clear, active_set
from tests.profiles.policy.judging import shell
from tests.support.cast import make_profile
from tests.support.machines import Simulated


def is_narrowed(terms):
    signs = {
        shell(access_from_json(terms["access"]), "ls").effect == "deny",
        "Rhyme." in terms["prompt"],
        "gardening" not in terms["prompt"],
    }
    [sign] = signs
    return sign


def test_a_session_keeps_the_one_that_it_began_under(owner, member, laptop, post):
    skill_create(owner, name="gardening", description="Weeds", instructions="Pull them.")
    shared = make_profile(owner, native_tools=["read", "shell"])
    values = {"name": "Mine", "prompt": "Rhyme.", "native_tools": ["read"], "visible_skills": []}
    active_set(member, personal := personal_profile_create(member, shared, values))
    active_set(owner, shared)
    theirs = Simulated(owner, post)
    for machine in (laptop, theirs):
        machine.check_in()
    assert (is_narrowed(laptop.terms_in()), is_narrowed(theirs.terms_in())) == (True, False)

    held = laptop.terms_in()["id"]
    active_clear(member)
    session = laptop.start(bound=held)
    laptop.check_in()
    assert is_narrowed(laptop.standings[session]["terms"])

    personal_profile_delete(member, personal)
    late = laptop.start(token="another", bound=held)
    laptop.check_in(open=[session, late])
    for each in (session, late):
        assert "has been deleted" in laptop.standings[each]["terms"]["refusal"]
    assert Run.objects.get(pk=laptop.standings[late]["run"]).status == "blocked"
