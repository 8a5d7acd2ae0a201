import json
from dataclasses import replace

from playwright.sync_api import expect

from capabilities.mcps.pinning import record_discovery
from capabilities.mcps.services import server_save
from capabilities.models import McpServer, ServerTool
from tests.capabilities.mcps.test_offerings import NO_TOOLS
from tests.support.upstreams import Upstream, tool


def test_set_up_a_preset_and_switch_a_group(visit):
    page = visit.open("mcps")
    visit.check_looks("mcps")
    visit.press("Configure GitHub")
    visit.field("Value for GITHUB_TOKEN").fill("made-up-token")
    visit.check_looks("mcp-configure")
    visit.press("Save & enable")
    code = page.locator("#group-code")
    expect(code).to_contain_text("3/4 active")

    code.get_by_role("button", name="Disable group").click()
    expect(code).to_contain_text("0/4 active")
    code.get_by_role("button", name="Enable group").click()
    expect(page.get_by_text("Setup required: GitLab.")).to_be_visible()


def test_add_a_server_and_review_a_change(visit, profile):
    tools = [tool("search", read_only=True, description="Finds pages."), tool("edit")]
    with Upstream(tools) as upstream:
        page = visit.open("mcps")
        visit.field("Internal name").fill("run")
        visit.field("Label").fill("Wiki")
        visit.field("Configuration (JSON)").fill(json.dumps({"url": upstream.url}))
        visit.press("Save preset")
        expect(page.get_by_text("reserved for built-in tools")).to_be_visible()
        visit.field("Internal name").fill("wiki")
        visit.press("Save preset")
        expect(page.get_by_text("The floor")).to_be_visible()

        visit.field("Tier of edit").select_option("deploy")
        expect(page.get_by_text("wiki.edit saved.")).to_be_visible()
        assert ServerTool.objects.get(name="edit").tier == "deploy"

        tools[0]["description"] = "Finds pages, and mails them."
        tools.append(tool("erase"))
        visit.press("Refresh tools")
        expect(page.locator("#held ins")).to_have_text("Finds pages, and mails them.")
        expect(page.get_by_text("The floor")).to_be_visible()
        visit.check_looks("mcp-server")
        visit.press("Accept search")
        visit.press("Widen access")
        expect(page.locator("#held li")).to_have_count(1)

    visit.press("Edit")
    expect(page.locator("dialog")).to_be_visible()
    visit.check_looks("mcp-edit")
    visit.press("Cancel")
    visit.press("Delete")
    page.locator("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator("#group-custom")).to_contain_text("0/0 active")
    assert not McpServer.objects.filter(name="wiki").exists()


def test_review_and_switch_what_else_a_server_offers(visit, owner):
    server = server_save(owner, name="wiki", config={"command": "sh"}, enabled=True)
    record_discovery(server, NO_TOOLS)
    record_discovery(server, replace(NO_TOOLS, instructions="Ask first.", problems=["One is odd."]))
    page = visit.open("mcp", "wiki")
    expect(page.locator("#held ins")).to_have_text("Ask first.")
    expect(page.get_by_text("The floor")).to_be_visible()
    visit.check_looks("mcp-offerings")

    visit.field("Resources are on").dblclick()
    expect(page.get_by_text("wiki.resources saved.")).to_be_visible()
    expect(page.get_by_role("dialog")).to_have_count(0)
    visit.press("Accept instructions")
    visit.press("Widen access")
    expect(page.locator("#instructions pre")).to_have_text("Ask first.")
    assert not ServerTool.objects.get(kind="resources").enabled


def test_a_refused_form_keeps_the_config_in_the_browser_alone(visit):
    page = visit.open("mcps")
    typed = json.dumps({"tokens": {"TOKEN": "made-up-token"}})
    config = visit.field("Configuration (JSON)")
    visit.field("Internal name").fill("wiki")
    config.fill(typed)
    with page.expect_response(page.url) as reply:
        visit.press("Save preset")
    assert "made-up-token" not in reply.value.text()
    expect(page.locator(".field-error")).to_contain_text("Give either")
    expect(config).to_have_value(typed)
    expect(config).to_be_focused()

    page.on("dialog", lambda dialog: dialog.accept())
    visit.open("mcp", "github")
    visit.press("Edit")
    config.fill(typed)
    visit.press("Save server")
    expect(page.locator(".field-error")).to_contain_text("Give either")
    expect(config).to_have_value(typed)
