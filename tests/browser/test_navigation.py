from playwright.sync_api import expect


def test_the_menu_fits_a_laptop_and_a_phone_and_works_by_keyboard(visit):
    page = visit.open("backlog")
    visit.check_looks("menu")
    page.set_viewport_size({"width": 1280, "height": 640})
    for link in page.locator(".sidebar nav a").all():
        expect(link).to_be_in_viewport(ratio=0.99)

    page.set_viewport_size({"width": 390, "height": 800})
    for name in ("Workspace", "Slack"):
        with page.expect_navigation():
            page.get_by_role("link", name=name, exact=True).press("Enter")
    expect(page.locator("h1")).to_have_text("Slack")
    for menu in (".sidebar", ".tabs"):
        expect(page.locator(f"{menu} [aria-current]")).to_be_in_viewport(ratio=0.99)
