import pytest

from capabilities.models import Skill
from capabilities.skills.services import skill_create
from tests.support.pages import Pages, html, text

BUILT_IN = "writing-tests"


def test_a_skill_is_created_changed_and_deleted(api):
    assert api.post("/skills", {"name": "notes", "instructions": "a\r\nb"}).status_code == 201
    changed = api.patch("/skills/notes", {"agent_targets": ["codex"]}).json()
    assert (changed["instructions"], changed["agent_targets"]) == ("a\nb", ["codex"])
    assert api.delete("/skills/notes").status_code == 204
    assert api.get("/skills/notes").status_code == 404


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("name", "Two Words"),
        ("name", BUILT_IN),
        ("agent_targets", ["nobody"]),
        ("description", "x" * 1025),
        ("instructions", "x" * 200_001),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_bad_value_is_refused_by_name(api, field, value):
    assert list(api.post("/skills", {"name": "notes", field: value}).json()["errors"]) == [field]


def test_a_built_in_skill_keeps_its_label_and_cannot_be_deleted(api):
    assert api.patch(f"/skills/{BUILT_IN}", {"label": "Mine"}).status_code == 422
    assert api.delete(f"/skills/{BUILT_IN}").status_code == 409
    assert api.patch(f"/skills/{BUILT_IN}", {"enabled": False}).json()["enabled"] is False


def test_a_skill_and_a_server_may_share_a_name(api):
    assert api.post("/skills", {"name": "github"}).status_code == 201


def test_the_gallery_searches_and_filters_by_source(owner, pages):
    skill_create(owner, name="umlaut", label="Änderungen", instructions="A flaky job")
    assert text(pages.get("skills", q="änder"), ".card h2") == "Änderungen"
    assert text(pages.get("skills", q="flaky"), ".card h2") == "Writing tests Änderungen"
    assert text(pages.get("skills", source="custom"), ".card h2") == "Änderungen"
    assert text(pages.get("skills", source="built-in"), ".card .badge").split() == ["Seed"] * 5


def test_the_editor_saves_a_built_in_skills_instructions(pages):
    pages.submit(pages.get("skill", BUILT_IN), "#skill-form", instructions="Ours", label="Mine")
    skill = Skill.objects.get(name=BUILT_IN)
    assert (skill.label, skill.instructions, skill.enabled) == ("Writing tests", "Ours", True)


def test_a_member_sees_the_editor_disabled(member):
    assert html(Pages(member).get("skill", BUILT_IN)).select("#skill-form > fieldset[disabled]")


def test_the_preview_runs_and_loads_nothing(pages):
    typed = "**a** <script>b</script> ![c](https://example.com/c.png) [d](javascript:alert(1))"
    preview = html(pages.post("skill_preview", instructions=typed))
    assert [tag.name for tag in preview.find_all()] == ["p", "strong", "a"]
    assert preview.a["href"] == "https://example.com/c.png"
