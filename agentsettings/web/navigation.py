"""The menu. One table gives both the sidebar's entries and each entry's tabs."""

from dataclasses import dataclass, field

from django.urls import reverse


@dataclass(frozen=True)
class Entry:
    label: str
    icon: str
    # Each page's route and its tab's label. The entry leads to the first. A lone page has no tab.
    pages: dict[str, str]
    # A page belongs to the tab whose address starts its own. These paths are under no tab.
    also: tuple[str, ...] = ()
    admins_only: bool = False


MENU = {
    "": [
        Entry("Overview", "layout-dashboard", {"overview": ""}),
        Entry("Inbox", "inbox", {"inbox": ""}),
        Entry(
            "Runs",
            "play",
            {"runs": "Runs", "terminal": "Terminal", "backlog": "Backlog"},
            also=("screenshots/",),
        ),
        Entry(
            "Automation",
            "workflow",
            {
                "workflows": "Workflows",
                "workflow_runs": "Workflow runs",
                "schedules": "Schedules",
                "automations": "Automations",
            },
        ),
        Entry("Spend", "chart-column", {"usage": "Usage", "caps": "Caps"}),
        Entry("Audit log", "scroll-text", {"audit": ""}, admins_only=True),
    ],
    "Settings": [
        Entry(
            "Agents & profiles",
            "bot",
            {
                "profiles": "Agent Profiles",
                "mcps": "MCPs",
                "skills": "Skills",
                "memories": "Memory",
                "scripts": "Scripts",
                "prompt_presets": "Prompt presets",
                "models": "Models",
            },
            also=("settings/agents/", "settings/profiles/", "settings/proposals/"),
        ),
        Entry("Rules", "shield-check", {"rules": ""}),
        Entry("Machines", "laptop", {"machines": "Machines", "runners": "Runners"}),
        Entry("People", "users", {"members": "Members", "teams": "Teams"}),
        Entry(
            "Workspace",
            "settings",
            {
                "general": "General",
                "projects": "Projects",
                "secrets": "Secrets",
                "notifications": "Notifications",
                "slack": "Slack",
            },
        ),
    ],
    "You": [
        Entry("Get started", "rocket", {"get_started": ""}),
        Entry(
            "My access",
            "key-round",
            {
                "connections": "My connections",
                "clients": "Connected clients",
                "tokens": "API tokens",
            },
            also=("personal-secrets/",),
        ),
    ],
}


@dataclass
class Link:
    label: str
    href: str
    icon: str = ""
    is_current: bool = False


@dataclass
class Menu:
    groups: dict[str, list[Link]] = field(default_factory=dict)
    current: Link | None = None
    tabs: list[Link] = field(default_factory=list)


def menu_at(path: str, *, workspace_slug: str, can_manage: bool) -> Menu:
    """The menu as it looks on the page at `path`."""
    root = reverse("workspace", args=[workspace_slug])
    menu, closest = Menu(), 0
    for title, entries in MENU.items():
        for entry in entries:
            if entry.admins_only and not can_manage:
                continue
            tabs = []
            for route, label in entry.pages.items():
                href = reverse(route, args=[workspace_slug])
                tabs.append(Link(label, href, is_current=href == path))
            link = Link(entry.label, tabs[0].href, entry.icon)
            menu.groups.setdefault(title, []).append(link)

            # The longest match wins, since the rules' address is below the agents'.
            for start in [*(tab.href for tab in tabs), *(root + each for each in entry.also)]:
                if path.startswith(start) and len(start) > closest:
                    menu.current, closest = link, len(start)
            # A page below a tab, such as one run's, has a link back in place of the tabs.
            if len(tabs) > 1 and any(tab.is_current for tab in tabs):
                menu.tabs = tabs
    if menu.current:
        menu.current.is_current = True
    return menu
