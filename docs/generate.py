"""Rewrites the parts of the manual that come from the code. `make docs` runs it.

A page marks such a part with `<!--generated:NAME-->` and `<!--end-->`.
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import django
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

FOLDER = Path(__file__).parent
PART = re.compile(r"(<!--generated:(\w+)-->\n).*?(<!--end-->)", re.DOTALL)
# Names with a dot, an underscore or braces, and options. Bare, Markdown would eat their stars.
CODE = re.compile(r"--\w+|\{\w+\}|memory/\w+|\b[A-Za-z]{2,}(?:[._][\w*]+)+|(?<= )\*(?= )")


def fields() -> Iterator[str]:
    """From the field table, under the headings of the editor."""
    from profiles.forms.base import settings_in
    from profiles.models import SETTINGS
    from profiles.models.fields import Section

    for section in Section:
        yield f"\n### {section.value or 'Set by an import'}\n"
        for name in settings_in(section):
            field = SETTINGS[name].field
            values = "; ".join(filter(None, [_range(field), _default(field)]))
            yield f"- `{name}`{f' ({values})' if values else ''}: {_marked_up(field.help_text)}"


def routes() -> Iterator[str]:
    """From the OpenAPI description, a line for each tag."""
    from agentsettings.urls import api

    by_tag = defaultdict(list)
    for path, operations in api.get_openapi_schema(path_prefix="/")["paths"].items():
        tag = next(iter(operations.values()))["tags"][-1]
        by_tag[tag].append(f"`{path}` {'/'.join(operations).upper()}")
    for tag, listed in by_tag.items():
        yield f"- **{tag.capitalize()}:** {', '.join(listed)}"


def commands() -> Iterator[str]:
    from agentsettings.cli import main

    for name, command in _runnable(main):
        arguments = (each for each in command.params if isinstance(each, click.Argument))
        usage = " ".join([name, *(each.make_metavar(click.Context(command)) for each in arguments)])
        yield f"- `{usage}`: {_marked_up(command.get_short_help_str(limit=200))}"


def tools() -> Iterator[str]:
    """The built-in tools of each tier."""
    import governor.gateway.builtins  # noqa: F401 - Importing them declares them.
    from capabilities.inventory import builtin_tools
    from capabilities.tools import Tier

    for tier in Tier:
        names = [name for name, tool in builtin_tools.items() if tool.tier is tier]
        if names:
            yield f"- **{tier.value}:** {', '.join(f'`{name}`' for name in sorted(names))}"


PARTS: dict[str, Callable[[], Iterator[str]]] = {
    part.__name__: part for part in (fields, routes, commands, tools)
}


def regenerated(page: str) -> str:
    def rewritten(part: re.Match[str]) -> str:
        lines = "\n".join(PARTS[part[2]]()).strip()
        return f"{part[1]}\n{lines}\n\n{part[3]}"

    return PART.sub(rewritten, page)


def _range(field: models.Field) -> str:
    if field.choices:
        return ", ".join(f"`{value}`" for value, _ in field.flatchoices)
    if listed := getattr(field, "schema", {}).get("items", {}).get("enum"):
        return "any of " + ", ".join(f"`{value}`" for value in listed)
    limits = {type(each): getattr(each, "limit_value", None) for each in field._validators}
    if MaxValueValidator in limits:
        return f"{limits[MinValueValidator]:,}–{limits[MaxValueValidator]:,}"
    return ""


def _default(field: models.Field) -> str:
    """Nothing for a field that starts empty or off, or whose default is an object."""
    default = field.get_default()
    if not default or isinstance(default, dict):
        return ""
    written = default if isinstance(default, str) else json.dumps(default, separators=(",", ":"))
    return f"default `{written}`"


def _runnable(group: click.Group, prefix: str = "") -> Iterator[tuple[str, click.Command]]:
    for name, command in sorted(group.commands.items()):
        if not isinstance(command, click.Group) or command.invoke_without_command:
            yield prefix + name, command
        if isinstance(command, click.Group):
            yield from _runnable(command, f"{prefix}{name} ")


def _marked_up(text: object) -> str:
    return CODE.sub(r"`\g<0>`", str(text))


if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "agentsettings.settings")
    django.setup()
    for file in FOLDER.glob("*.md"):
        file.write_text(regenerated(file.read_text()))
