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


def test_a_folder_is_imported_with_its_paths_and_widens_on_one_press(visit, owner, tmp_path):
    files = {
        ".claude/agents/reviewer.md": "---\nname: reviewer\ntools: Read, Bash\n---\nReview.",
        ".claude/agents/broken.md": "---\nname: broken",
        ".claude/commands/ship.md": "---\nname: ship\ndescription: Ships\n---\nShip.",
        "scout/config.json": "{}",
        "scout/SYSTEM.md": "Look.",
        "node_modules/kit/agents/theirs.md": "---\nname: theirs\n---\nHelp.",
    }
    for path, text in files.items():
        (tmp_path / "kit" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "kit" / path).write_text(text)
    page = visit.open("import")
    page.get_by_label("Or a folder").set_input_files(tmp_path / "kit")
    expect(page.locator("#import-report details")).to_contain_text("kit/.claude/commands/ship.md")
    visit.check_looks("import-folder")

    page.get_by_role("button", name="Import 2 items and widen access").dblclick()
    expect(page.get_by_text("Imported 2 items. 1 failed")).to_be_visible()
    own = owner.workspace.profiles.filter(built_in=False)
    assert sorted(own.values_list("slug", flat=True)) == ["reviewer", "scout"]
