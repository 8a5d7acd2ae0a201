"""Small pieces of HTML. Every template has these tags and filters without loading them."""

import json
from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from django import template
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import Truncator
from lucide.templatetags.lucide import lucide

from agentsettings.common.sandbox import has_sandbox, lacks_required_sandbox
from agentsettings.web.diff import diff, read_patch
from agentsettings.web.navigation import Menu, menu_at

BADGE_TONES = {
    "success": {
        "alive", "allowed", "approved", "created", "enabled", "isolated", "pass", "promoted",
        "ready", "succeeded", "updated",
    },
    "accent": {"asked", "incumbent", "prompted", "queued", "running"},
    "warning": {
        "needs_info", "needs_review", "not_isolated", "paused", "retired", "skipped", "unattended",
    },
    "error": {"block", "blocked", "denied", "failed", "over_budget", "refused", "rejected"},
}  # fmt: skip
BADGE_LABELS = {"prompted": "Asked in the CLI"}
GIST_LENGTH = 160

register = template.Library()
register.simple_tag(has_sandbox, name="server_has_sandbox")
register.simple_tag(lacks_required_sandbox)
register.filter("diff_to", diff)
register.filter("patch_lines", read_patch)


@register.simple_tag
def icon(name: str, size: int = 16) -> SafeString:
    return _render_icon(name, size)


@register.simple_tag(takes_context=True)
def wurl(context: template.Context, name: str, *args: Any) -> str:
    """`url`, for a page of the current workspace."""
    return reverse(name, args=[context["actor"].workspace.slug, *args])


@register.simple_tag(takes_context=True)
def page_menu(context: template.Context) -> Menu:
    actor, path = context["actor"], context["request"].path
    return menu_at(path, workspace_slug=actor.workspace.slug, can_manage=actor.can_manage)


@register.simple_tag
def badge(state: str) -> str:
    """A state such as `needs_review`, in the colour that it has everywhere."""
    tone = next((tone for tone, states in BADGE_TONES.items() if state in states), "")
    label = BADGE_LABELS.get(state) or state.replace("_", " ").capitalize()
    return format_html('<span class="badge {}">{}</span>', tone, label)


@register.filter
def when(moment: datetime | None) -> str:
    if moment is None:
        return "Never"
    # naturaltime rounds down, which would make a week-long token expire in "6 days".
    slack = timedelta(hours=1) if moment > timezone.now() + timedelta(hours=23) else timedelta()
    roughly = str(naturaltime(moment + slack))
    head, _, tail = roughly.partition(", ")
    if tail:  # "2 days, 3 hours ago" is more than a list needs.
        roughly = f"{head} {'ago' if tail.endswith('ago') else 'from now'}"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        moment.isoformat(timespec="seconds"),
        f"{moment:%Y-%m-%d %H:%M:%S} UTC",
        roughly,
    )


@register.filter
def pretty_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


@register.filter
def gist(arguments: Any) -> str:
    """A call's arguments in a line or two. A lone one, such as a command, needs no name."""
    if not isinstance(arguments, dict):  # The log keeps only the start of very long ones.
        return Truncator(arguments or "").chars(GIST_LENGTH)
    texts = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in arguments.items()
    }
    # Short values first, so that a long one cannot push the others out of sight.
    named = (f"{name}: {texts[name]}" for name in sorted(texts, key=lambda name: len(texts[name])))
    line = ", ".join(texts.values() if len(texts) == 1 else named)
    return Truncator(line.replace("\n", " ↵ ")).chars(GIST_LENGTH)


@register.filter
def pairs(named: Mapping[str, Any] | None) -> list[tuple[str, Any]]:
    """For names that people chose. In a template, `named.items` would find one called that."""
    return list((named or {}).items())


def render_markdown(source: str) -> SafeString:
    """Markdown that someone else wrote, as HTML that can run and load nothing."""
    from markdown_it import MarkdownIt  # A worker that only relays calls never needs it.

    # Raw HTML stays text, script links are not links, and an image becomes a link to it.
    parser = MarkdownIt("js-default", {"html": False}).disable("image")
    tokens = parser.parse(source)
    for token in tokens:
        if token.type in {"heading_open", "heading_close"}:  # The page has its own h1 and h2.
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        token.attrs.pop("style", None)  # A column's alignment, which the CSP would refuse.
    return SafeString(parser.renderer.render(tokens, parser.options, {}))


@cache
def _render_icon(name: str, size: int) -> SafeString:
    return mark_safe(lucide(name, size=size, aria_hidden="true", **{"class": "icon"}))
