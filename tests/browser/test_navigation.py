from playwright.sync_api import expect


def expect_all_in_view(links):
    assert links.count() > 1
    for link in links.all():
        expect(link).to_be_in_viewport(ratio=0.99)


def test_the_menu_fits_a_laptop_and_a_phone_and_works_by_keyboard(visit):
    page = visit.open("backlog")
    menu = page.locator("#main-menu")
    visit.check_looks("menu")
    page.set_viewport_size({"width": 1280, "height": 640})
    expect_all_in_view(menu.locator("a"))

    page.set_viewport_size({"width": 390, "height": 660})
    expect(menu).to_be_hidden()
    page.get_by_role("button", name="Menu").press("Enter")
    expect_all_in_view(menu.locator("a"))
    page.keyboard.press("Tab")
    expect(menu.get_by_role("link", name="Overview")).to_be_focused()
    with page.expect_navigation():
        menu.get_by_role("link", name="Agents & profiles").press("Enter")
    expect_all_in_view(page.locator(".tabs a"))

    # A tap beside the drawer closes it, and does not press the account button under it.
    account = page.locator(".account").bounding_box()
    visit.press("Menu")
    page.mouse.click(account["x"] + 10, account["y"] + 10)
    expect(page.locator("[popover]:not(#toasts):popover-open")).to_have_count(0)

    visit.press("Menu")
    page.set_viewport_size({"width": 1280, "height": 640})
    expect(page.locator("#main-menu:popover-open")).to_have_count(0)
    expect(menu).to_be_visible()
