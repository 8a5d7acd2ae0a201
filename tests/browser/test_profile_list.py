from playwright.sync_api import expect

from tests.support.cast import make_profile


def test_rows_stay_short_and_choosing_one_brings_its_form_into_view(visit, owner):
    tags = [f"a-rather-long-tag-{number}" for number in range(20)]
    for name in "ABCDEF":
        make_profile(owner, f"Agent {name}", tags=tags)
    page = visit.open("profiles")
    row = page.get_by_role("row").filter(has_text="Agent B")
    expect(row).to_contain_text("+18")
    assert row.bounding_box()["height"] < 80

    for width, name in ((1280, "Agent B"), (390, "Agent C")):
        page.set_viewport_size({"width": width, "height": 700})
        visit.press(name, role="link")
        expect(page.get_by_role("heading", name=name)).to_be_in_viewport()
        expect(visit.field("Name")).to_be_in_viewport()
