"""What people do in their browsers while the gateway works."""

import re
import subprocess
import sys
import time

from tests.benchmarks.caller import Connection
from tests.benchmarks.load import Tally
from tests.faults.clients import signed_in
from tests.support.commands import ROOT
from tests.support.pages import html, text
from tests.support.visitor import visiting

PROFILES = "/w/acme/settings/agents/profiles"
PERSONA = "You review changes to the billing service, and say what could break. " * 10
# The sign-in page would throttle so many people, and hashing their passwords would be slow.
SIGN_IN = """
from django.test import Client
from agentsettings.workspaces.models import Role, User, Workspace
from agentsettings.workspaces.services.members import member_add

for number in range({people}):
    user = User.objects.create(email=f"person{{number}}@example.com")
    member_add(user, Workspace.objects.get(), Role.MEMBER)
    (client := Client()).force_login(user)
    print("; ".join(f"{{name}}={{cookie.value}}" for name, cookie in client.cookies.items()))
"""


def edit_a_profile(deployed, slug):
    """Opens the editor, types, gets both of its previews, and saves."""
    profile = deployed.api.get(f"/profiles/{slug}").raise_for_status().json()
    persona = f"{PERSONA}This is version {profile['version'] + 1}."
    with signed_in(deployed) as owner:
        page = owner.get(f"{PROFILES}?selected={profile['id']}")
        for preview in ("#impact", "[hx-trigger^=prompt-changed]"):
            address = html(page).select_one(preview)["hx-post"]
            shown = owner.submit(page, "#profile-form", to=address, persona=persona)
        assert re.match(r"[1-9]\d* / ", text(shown, "#persona-counter"))
        owner.submit(page, "#profile-form", persona=persona)
    assert deployed.api.get(f"/profiles/{slug}").json()["persona"] == persona


class Tabs:
    """Visible tabs of as many members. Each polls its inbox count as the page tells it to."""

    def __init__(self, deployed, count):
        cookies = _sign_in(deployed, count)
        with visiting(deployed.url) as member:
            member.client.headers["cookie"] = cookies[0]
            page = member.get("/w/acme/runs")
        badge = html(page).select_one("#inbox-count")
        self.path, self.late, self.waiting = badge["hx-get"], Tally(), set()
        self.period = int(re.search(r"every (\d+)s", badge["hx-trigger"])[1])
        self.polls_per_second = count / self.period
        headers = {"hx-request": "true", "hx-current-url": page.url}
        headers |= {"hx-trigger": badge["id"], "hx-target": badge["id"]}
        self.tabs = [Connection(deployed.url, headers | {"cookie": each}) for each in cookies]

    async def poll(self, number):
        """Like the page, a tab skips a poll while its last one is unanswered."""
        if (tab := self.tabs[number % len(self.tabs)]) in self.waiting:
            return
        self.waiting.add(tab)
        start = time.perf_counter()
        status, _, body = await tab.send("GET", self.path)
        assert status == 204, (status, body[:500])
        self.waiting.remove(tab)
        if time.perf_counter() - start > self.period:
            self.late.add()


def _sign_in(deployed, people):
    """Adds that many members, and returns the cookies of each."""
    command = [sys.executable, ROOT / "manage.py", "shell", "--no-imports", "--command"]
    command.append(SIGN_IN.format(people=people))
    result = subprocess.run(command, env=deployed.environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()
