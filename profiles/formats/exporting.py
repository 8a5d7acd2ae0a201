"""Exporting profiles. No format holds a secret or a local connection."""

from collections.abc import Callable

from profiles.formats.llms import writer as llms
from profiles.formats.supi import writer as supi
from profiles.formats.tauritavern import writer as tauritavern
from profiles.formats.writing import Exported
from profiles.models import Profile

WRITERS: dict[str, Callable[[Profile], Exported]] = {
    "llms": llms.write,
    "tauritavern": tauritavern.write,
    "supi": supi.write,
}
