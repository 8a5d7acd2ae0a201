"""Telling how long ago something was, on a machine that sleeps and whose clock can be set."""

import time
from typing import NamedTuple, Self

# Unlike `time.monotonic`, these go on during sleep. On Windows, that does too.
STEADY = getattr(time, "CLOCK_BOOTTIME", getattr(time, "CLOCK_MONOTONIC", None))


class Moment(NamedTuple):
    wall: float
    steady: float
    """Since the machine started."""

    @classmethod
    def now(cls) -> Self:
        return cls(time.time(), time.monotonic() if STEADY is None else time.clock_gettime(STEADY))

    @property
    def age(self) -> float:
        """In seconds, by whichever clock says more."""
        now = self.now()
        has_rebooted = now.steady < self.steady
        return max(now.wall - self.wall, now.steady - (0 if has_rebooted else self.steady))


NEVER = Moment(0, 0)
