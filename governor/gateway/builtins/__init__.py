"""The gateway's own tools. Importing this package declares them, so list a new module here."""

from governor.gateway.builtins import (
    agents,
    dice,
    files,
    memories,
    runs,
    scripts,
    search,
    skills,
    work,
)

__all__ = ["agents", "dice", "files", "memories", "runs", "scripts", "search", "skills", "work"]
