import zipfile

from playwright.sync_api import expect


def test_export_a_profile_and_import_it_again(visit, profile, tmp_path):
    page = visit.open("profiles")
    page.get_by_label("Actions for Helper").click()
    page.locator(f"#menu-{profile.pk}").get_by_role("button", name="Export").click()
    page.get_by_label("Format").select_option("claude-agent")
    link = page.get_by_role("link", name="Download zip")
    expect(page.locator("a[download][href*=claude-agent]")).to_be_visible()
    visit.check_looks("export")
    with page.expect_download() as download:
        link.click()
    download.value.save_as(archive := tmp_path / "helper.zip")
    assert zipfile.ZipFile(archive).namelist() == ["helper.md"]

    page = visit.open("import")
    held = []
    page.route("**/import", lambda route: held.append(route))
    with page.expect_response("**/import/progress"):
        page.get_by_label("Files or a zip").set_input_files(archive)
    expect(page.get_by_role("progressbar")).to_be_visible()
    held[0].continue_()
    expect(page.get_by_text("Preview: nothing has changed yet")).to_be_visible()
    expect(page.get_by_role("progressbar")).to_be_hidden()
    visit.check_looks("import")
