"""Addresses and names of rows on the support site."""

import re
from collections.abc import Iterable
from typing import Any

from django.db.models import Model
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode

from agentsettings.workspaces.models import Workspace


def as_id(typed: str) -> int | None:
    """None unless it is a number that an id column can hold."""
    return int(typed) if re.fullmatch(r"[0-9]{1,18}", typed) else None


def admin_url(model: type[Model], view: str, *args: Any) -> str:
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{view}", args=args)


def label(row: Model) -> str:
    """Names are not unique, but a workspace's slug is."""
    if isinstance(row, Workspace):
        return f"{row} ({row.slug})"
    place = getattr(row, "workspace", None)
    return f"{row} in {place.slug}" if place else str(row)


def link(row: Model, text: object = None) -> str:
    return link_to(type(row), row.pk, text or row)


def link_to(model: type[Model], pk: int, text: object) -> str:
    return format_html('<a href="{}">{}</a>', admin_url(model, "change", pk), text)


def link_to_list(model: type[Model], text: str, **filters: object) -> str:
    url = f"{admin_url(model, 'changelist')}?{urlencode(filters)}"  # type: ignore[arg-type]
    return format_html('<a href="{}">{}</a>', url, text)


def in_a_row(*links: str) -> str:
    return format_html_join(" · ", "{}", ([each] for each in links))


def with_roles(pairs: Iterable[tuple[Model, str]]) -> str:
    lines = format_html_join("", "<div>{}, {}</div>", ((link(row), role) for row, role in pairs))
    return lines or "None"
