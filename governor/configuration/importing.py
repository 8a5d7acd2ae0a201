"""How `import` takes the kinds that have no reader in `profiles/formats/native/`."""

from dataclasses import replace
from functools import partial
from typing import Any

from governor.configuration.kinds import KINDS
from governor.configuration.things import ThingKind
from profiles.formats.native.folders import FolderReader, format_of
from profiles.formats.reading import Destination, Draft, Format, Kind


def format_for(name: Kind) -> Format:
    [kind] = (each for each in KINDS if each.name is name)
    return format_of(name, partial(_read, kind), kind.properties, *kind.required)


def _read(kind: ThingKind[Any], folder: FolderReader, into: Destination) -> Draft:
    thing, notes = kind.thing_in(folder), []
    slug = thing.values.get("profile")
    if kind.name is Kind.PROJECT and slug and into.profile(slug) is None:
        # Projects come before profiles, whose rules may name them. The profile does the rest.
        into.projects_awaiting[slug].append(thing.name)
        thing = replace(thing, values={k: v for k, v in thing.values.items() if k != "profile"})
        notes.append(f"It takes the profile “{slug}” only if this import brings that.")
    save = partial(kind.save_imported, into.actor, thing)
    return Draft(thing.name, save, notes, kind.refers_to(thing.values))
