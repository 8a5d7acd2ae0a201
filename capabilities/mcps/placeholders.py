"""Filling in `{{checkout}}` and the like on the machine that starts a stdio server.

The launcher imports this too, so it must not import Django.
"""

import os
import re
import shutil
from pathlib import Path
from typing import Any

BROWSERS = ["chromium", "chromium-browser", "google-chrome"]
PLACEHOLDER = re.compile(r"\{\{(checkout|browser|no_sandbox)\}\}")


def find_browser() -> str | None:
    return next(filter(None, map(shutil.which, BROWSERS)), None)


def for_this_machine(config: dict[str, Any], checkout: Path) -> dict[str, Any]:
    """An argument whose placeholder has no value here is left out."""
    values = {
        "checkout": str(checkout),
        "browser": find_browser() or "",
        # As root, Chromium does not start with its own sandbox on.
        "no_sandbox": "--no-sandbox" if os.geteuid() == 0 else "",
    }

    def filled(text: str) -> str:
        return PLACEHOLDER.sub(lambda found: values[found[1]], text)

    args = [arg for arg in config.get("args", []) if all(map(values.get, PLACEHOLDER.findall(arg)))]
    cwd = {"cwd": filled(config["cwd"])} if "cwd" in config else {}
    return config | {"args": list(map(filled, args))} | cwd
