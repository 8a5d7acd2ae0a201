from playwright.sync_api import expect


def test_narrow_a_profile_and_make_it_active(visit, profile):
    page = visit.open("profile_overlays", profile.pk)
    page.get_by_role("button", name="Edit your overlay").click()
    page.get_by_label("Narrow the tools").check()
    visit.check_looks("overlay-form")
    page.get_by_role("button", name="Save overlay").click()
    expect(page.get_by_role("cell", name="narrowed by the personal overlay")).to_be_visible()
    visit.check_looks("overlays")

    visit.open("profiles")
    page.get_by_role("button", name="Actions for Helper").click()
    page.get_by_role("button", name="Use for my runs").click()
    expect(page.get_by_text("Active", exact=True)).to_be_visible()
