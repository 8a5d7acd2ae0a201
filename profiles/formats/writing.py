"""What a format provides to be exported. `exporting.WRITERS` lists the formats."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Exported:
    files: dict[str, bytes]
    """By relative path, with forward slashes."""
    notes: list[str] = field(default_factory=list)
    """What the format could not carry."""
