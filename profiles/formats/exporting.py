"""Exporting profiles. No format holds a secret or a local connection."""

from collections.abc import Callable

from profiles.formats.writing import Exported
from profiles.models import Profile

WRITERS: dict[str, Callable[[Profile], Exported]] = {}
