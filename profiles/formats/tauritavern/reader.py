from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.validation import require_schema
from profiles.formats.foreign import reading
from profiles.formats.foreign.drafts import foreign_draft
from profiles.formats.reading import Destination, Draft, Format, Skipped, Source, Unread
from profiles.formats.report import Kind
from profiles.formats.sources import SourceFile
from profiles.formats.tauritavern import schema
from profiles.formats.tauritavern.translation import translate


def recognises(file: SourceFile) -> bool:
    if file.path.lower().endswith(schema.SUFFIX):
        return True
    if file.suffix != ".json" or b"tauritavern" not in file.content:
        return False
    document = reading.peek(file)
    return document is None or document.get("kind") == schema.KIND or bool(_package(document))


def read(source: Source, into: Destination) -> Iterator[Draft | Unread]:
    document = reading.load(source.file, {"type": "object"})
    match _package(document):
        case None:
            yield _draft(document, source.file, into)
        case {"version": 1, "items": []}:
            raise Skipped("It embeds no agent profile.")
        case {"version": 1, "items": list(items)}:
            for number, item in enumerate(items, 1):
                try:
                    require_schema(item, {"type": "object", "required": ["profile"]})
                    yield _draft(item["profile"], source.file, into)
                except ValidationError as error:
                    yield Unread(Kind.PROFILE, f"embedded profile {number}", error)
        case _:
            raise ValidationError("Embedded profiles must be a package of version 1, with items.")


FORMAT = Format(Kind.PROFILE, recognises, read)


def _package(document: dict[str, Any]) -> Any:
    """A preset holds its extensions at the top, and a character card under `data`."""
    for holder in (document, document.get("data")):
        match holder:
            case {"extensions": {"tauritavern": {"agentProfiles": package}}}:
                return package
    return None


def _draft(document: Any, file: SourceFile, into: Destination) -> Draft:
    require_schema(document, schema.SCHEMA)
    return foreign_draft(into, file, translate(document, into))
