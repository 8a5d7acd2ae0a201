"""The Git and browser presets gain their placeholders, unless an admin has edited them."""

from typing import Any

from django.apps.registry import Apps
from django.db import migrations

GIT = {"command": "uvx", "args": ["mcp-server-git@2026.10.19", "--repository", "."]}
PLAYWRIGHT = ["-y", "@playwright/mcp@0.0.86", "--headless", "--isolated"]
DEVTOOLS = [
    "-y", "chrome-devtools-mcp@1.13.0", "--headless", "--isolated", "--no-usage-statistics",
    "--no-performance-crux",
]  # fmt: skip
BROWSER = "--executable-path={{browser}}"


def npx(*args: str) -> dict[str, Any]:
    return {"command": "npx", "args": list(args)}


CHANGES = {
    "git": (GIT, GIT | {"cwd": "{{checkout}}"}),
    "playwright": (npx(*PLAYWRIGHT), npx(*PLAYWRIGHT, BROWSER, "{{no_sandbox}}")),
    "chrome-devtools": (npx(*DEVTOOLS), npx(*DEVTOOLS, BROWSER, "--chrome-arg={{no_sandbox}}")),
}


def add_placeholders(apps: Apps, schema_editor: object) -> None:
    presets = apps.get_model("capabilities", "Capability").objects.filter(kind="mcp", built_in=True)
    for preset in presets.filter(name__in=CHANGES):
        old, new = CHANGES[preset.name]
        if preset.config == old:
            presets.filter(pk=preset.pk).update(config=new)


class Migration(migrations.Migration):
    dependencies = [("capabilities", "0001_initial")]
    operations = [migrations.RunPython(add_placeholders, migrations.RunPython.noop)]
