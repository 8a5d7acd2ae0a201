from playwright.sync_api import expect

from agentsettings.workspaces.chain.sealing import seal_new_events
from tests.support import otlp


def test_set_up_a_stream_and_send_it_a_test(visit, owner):
    owner.user.has_host_trust = True
    owner.user.save()
    seal_new_events()
    page = visit.open("audit")
    page.get_by_role("link", name="Seals and stream").click()
    with otlp.receiving() as receiver:
        visit.press("Set up a stream")
        visit.field("URL").fill(receiver.url)
        visit.field("Headers").fill("X-Team: platform")
        visit.check_looks("stream-new")
        visit.press("Save stream")
        visit.press("Send a test")
        expect(page.get_by_text("The receiver accepted the test.")).to_be_visible()
    visit.check_looks("seals-and-stream")
