import os
import re
from pathlib import Path

from axe_playwright_python.base import AXE_SCRIPT, AxeResults
from django.conf import settings

from tests.support.pages import Pages

# Chromium logs every 4xx reply, including the ones that carry a form's errors.
EXPECTED = re.compile(r"Failed to load resource.* status of (403|409|413|422)")
# axe would judge a colour half-way between two schemes. Finishing one can start a child's.
FINISH_TRANSITIONS = """() => {
  const running = () => document.getAnimations().filter(each => each instanceof CSSTransition);
  while (running().length) running().forEach(each => each.finish());
}"""
LOOKS = {"light": ("light", 1280), "dark": ("dark", 1280), "phone": ("light", 390)}
# The dark scheme changes nothing but colours.
AXE_RULES = {"light": {}, "dark": {"runOnly": ["color-contrast", "link-in-text-block"]}}
# Its report of all that passed is large, and slow to hand over.
RUN_AXE = """async rules => {
  const {violations} = await axe.run({resultTypes: ["violations"], preload: false, ...rules});
  return {violations};
}"""


class Visit:
    """One person's browser."""

    def __init__(self, chromium, server, actor):
        self.server, self.actor, self.errors = server, actor, []
        context = chromium.new_context(viewport={"width": 1280, "height": 900})
        if actor:
            name = settings.SESSION_COOKIE_NAME
            cookie = Pages(actor).client.cookies[name].value
            context.add_cookies([{"name": name, "value": cookie, "url": server}])
        self.page = context.new_page()
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", self._note)

    def open(self, route, *args, query=""):
        self.page.goto(self.server + self.actor.workspace.url(route, *args) + query)
        return self.page

    def press(self, name, role="button"):
        control = self.page.get_by_role(role, name=name, exact=True)
        # A control shows before htmx listens to it, both in a loading page and in a fresh swap.
        control.wait_for()
        self.page.wait_for_load_state()
        self.page.locator(".htmx-settling").first.wait_for(state="detached")
        self.page.mouse.move(0, 0)  # Or a press at the last one's place would be a double click.
        control.click()
        self.page.wait_for_load_state()
        self.page.locator(".htmx-request:not([data-quiet])").first.wait_for(state="detached")

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def check_looks(self, name):
        """Fails on an axe violation or sideways scrolling, in light, dark and at 390 px.

        With SCREENSHOTS set to a folder, also saves a picture of each.
        """
        self.page.wait_for_load_state()
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE_SCRIPT)
        for look, (scheme, width) in LOOKS.items():
            self.page.emulate_media(color_scheme=scheme)
            self.page.set_viewport_size({"width": width, "height": 900})
            self.page.evaluate(FINISH_TRANSITIONS)
            if folder := os.environ.get("SCREENSHOTS"):
                self.page.screenshot(path=Path(folder, f"{name}-{look}.png"), full_page=True)
            assert self.page.evaluate("document.documentElement.scrollWidth") <= width, look
            if look in AXE_RULES:
                results = AxeResults(self.page.evaluate(RUN_AXE, AXE_RULES[look]))
                assert not results.violations_count, results.generate_report()
        self.page.set_viewport_size({"width": 1280, "height": 900})

    def _note(self, message):
        # A page's poll can arrive just after its person has signed out or deleted the workspace.
        is_poll = "/inbox/count" in message.location["url"]
        is_late_poll = is_poll and re.search("40[14]", message.text)
        if message.type == "error" and not (EXPECTED.search(message.text) or is_late_poll):
            self.errors.append(message.text)
