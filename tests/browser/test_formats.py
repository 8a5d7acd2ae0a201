import io
import zipfile

from playwright.sync_api import expect

from tests.support.checkouts import FILES, PRIVATE, assert_arrived, write_files

KEEP_UPLOAD = """addEventListener("htmx:beforeRequest", ({ detail }) => {
  const file = detail.requestConfig.formData.get("files");
  if (file) window.sent = file.arrayBuffer().then((bytes) => [...new Uint8Array(bytes)]);
})"""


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


def test_a_whole_checkout_is_imported_and_widens_on_one_press(visit, owner, tmp_path):
    shop = write_files(tmp_path / "shop", FILES | {".claude/agents/bröken.md": "---\nname: broken"})
    page = visit.open("import")
    page.evaluate(KEEP_UPLOAD)
    page.get_by_label("Or a folder").set_input_files(shop)
    report = page.locator("#import-report")
    for named in ["shop/.claude/commands/ship.md", "shop/node_modules", "40 files", "bröken"]:
        expect(report).to_contain_text(named)
    with zipfile.ZipFile(io.BytesIO(bytes(page.evaluate("sent")))) as sent:
        assert not any(PRIVATE.encode() in sent.read(name) for name in sent.namelist())
    visit.check_looks("import-folder")

    page.get_by_role("button", name="Import 5 items and widen access").dblclick()
    expect(page.get_by_text("Imported 5 items. 1 failed")).to_be_visible()
    assert_arrived(owner.workspace)
