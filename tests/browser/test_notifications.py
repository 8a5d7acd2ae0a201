from playwright.sync_api import expect

from tests.support.server import serving


async def webhook(scope, receive, send):
    if scope["type"] == "http":
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})


def test_add_a_channel_and_send_it_a_test(visit, owner):
    owner.user.has_host_trust = True
    owner.user.save()
    page = visit.open("notifications")
    visit.check_looks("notifications-empty")
    with serving(webhook) as url:
        visit.press("New channel")
        visit.field("Name").fill("On call")
        visit.field("URL").fill(url.replace("http", "json"))
        visit.check_looks("channel-new")
        visit.press("Add channel")
        visit.press("Send a test")
        expect(page.get_by_text("Succeeded")).to_be_visible()
    visit.check_looks("notifications")
