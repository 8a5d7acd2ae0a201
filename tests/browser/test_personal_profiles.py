from playwright.sync_api import expect

from capabilities.skills.services import skill_create
from tests.support.images import picture


def test_a_member_makes_their_own_and_uses_it(visit_as, owner, member):
    for name in ("incident-response", "refund-policy"):
        skill_create(owner, name=name, description="How we do it", instructions="Carefully.")
    visit = visit_as(member)
    page = visit.open("profiles")
    visit.press("Make my own", "link")
    visit.field("Name").fill("Careful coder")
    visit.field("Prompt").fill("Explain each change before you make it.")
    visit.field("Theme").select_option("nord")
    visit.field("Slug").fill("not a slug")
    image = {"name": "me.png", "mimeType": "image/png", "buffer": picture()}
    visit.field("Avatar").set_input_files(image)
    for group, kept in [("Tools", "task.list"), ("Skills", "refund-policy")]:
        page.get_by_role("group", name=group, exact=True).get_by_label("Only those").check()
        visit.field(kept).check()
    visit.press("Create my profile")
    expect(page.locator(".field-error")).to_contain_text("Use lower-case letters")
    visit.field("Slug").fill("")
    visit.press("Create my profile")

    expect(page.get_by_text("agentsettings run claude --profile me/careful-coder")).to_be_visible()
    expect(page.locator("h1 img")).to_have_js_property("naturalWidth", 128)
    skills = page.get_by_role("row", name="Skills")
    expect(skills).to_contain_text("Skills refund-policy Shared profile, narrowed by the personal")
    visit.check_looks("personal-profile")
    visit.field("Remove the avatar").check()
    visit.press("Save changes")
    expect(page.locator("h1 svg")).to_have_text("C")
    visit.press("Use for my runs")
    expect(page.get_by_role("row", name="Careful coder")).to_contain_text("Active")
    visit.check_looks("personal-list")
