"""What a schema cannot say about a profile's prompt and actions."""

import re
from collections.abc import Iterator

from django.core.exceptions import ValidationError

from profiles.models import Profile
from profiles.prompt.base import base_prompt_of

LEAVES_THE_PROJECT = re.compile(r"^[/~]|^[A-Za-z]:|\\|(^|/)\.\.(/|$)")


def prompt_problems(draft: Profile) -> Iterator[tuple[str, str]]:
    try:
        base_prompt_of(draft)
    except ValidationError as error:
        yield from ((name, messages[0]) for name, messages in error.message_dict.items())
    for action in draft.actions:
        for glob in (action.get("if_file", ""), action.get("unless_file", "")):
            if LEAVES_THE_PROJECT.search(glob):
                yield "actions", f"“{glob}” must be a path inside the project, such as docs/*.md."
