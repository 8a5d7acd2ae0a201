"""Finding the email addresses in what people paste from mail clients, spreadsheets and chat."""

import re
import unicodedata
from dataclasses import dataclass

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

LONGEST = 254
DISPLAY_NAME = re.compile(r'"[^"\n]{0,200}" ?(?=<)')
SEPARATORS = re.compile(r"""[\s,;:|<>()\[\]"“”«»、]+""")
DECORATION = "'‘`*.!?•-"
# What a mistyped address looks like, as opposed to a name.
DOTTED = re.compile(r"\w\.[a-z]{2,}$")


@dataclass(frozen=True)
class Pasted:
    addresses: list[str]
    """In lower case, each once."""
    ignored: list[str]
    """What may have been meant as an address, and has no @."""


def read_addresses(text: str) -> Pasted:
    visible = "".join(c for c in text if unicodedata.category(c) != "Cf").replace("’", "'")
    addresses, ignored = [], []
    for line in unicodedata.normalize("NFKC", visible).splitlines():
        words = [word.strip(DECORATION) for word in SEPARATORS.split(DISPLAY_NAME.sub("", line))]
        if found := [word.lower() for word in words if "@" in word]:
            addresses += found
            ignored += [word for word in words if "@" not in word and DOTTED.search(word)]
        elif any(map(str.isalnum, line)):
            ignored.append(line.strip())
    addresses = list(dict.fromkeys(addresses))
    if wrong := [address for address in addresses if not _is_valid(address)]:
        raise ValidationError(f"Not an email address: {', '.join(wrong[:10])}")
    return Pasted(addresses, ignored)


def _is_valid(address: str) -> bool:
    try:
        validate_email(address)
    except ValidationError:
        return False
    return len(address) <= LONGEST
