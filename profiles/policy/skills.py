"""Which skills a profile's runs may read, and how much of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

EVERY_SKILL = "*"
MAX_SKILLS_LISTED = 100


@dataclass(frozen=True)
class SkillAccess:
    visible: frozenset[str] | None = None
    """None is every skill."""
    denied: frozenset[str] = frozenset()
    chars_per_call: int = 20_000
    chars_per_run: int = 200_000

    def allows(self, name: str) -> bool:
        is_visible = self.visible is None or name in self.visible
        return is_visible and self.denied.isdisjoint({name, EVERY_SKILL})

    def kept_to(self, names: Iterable[str]) -> "SkillAccess":
        kept = frozenset(names)
        return replace(self, visible=kept if self.visible is None else kept & self.visible)

    def gains_over(self, before: "SkillAccess") -> Iterator[str]:
        """Judged by name, so that a skill which is written later counts too."""
        if self._is_open and not before._is_open:
            yield "every skill that is not denied"
        else:
            named = before.denied if self.visible is None else self.visible
            gained = (name for name in named if self.allows(name) and not before.allows(name))
            yield from (f"the skill {name}" for name in sorted(gained))
        reads_any = self._is_open or any(map(self.allows, self.visible or ()))
        if reads_any and self.chars_per_call > before.chars_per_call:
            yield f"{self.chars_per_call:,} characters of skills per call"
        if reads_any and self.chars_per_run > before.chars_per_run:
            yield f"{self.chars_per_run:,} characters of skills per run"

    @property
    def _is_open(self) -> bool:
        return self.visible is None and EVERY_SKILL not in self.denied
