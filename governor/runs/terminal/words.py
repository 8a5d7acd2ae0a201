"""Splitting a line as a shell would, after undoing what phones and chat clients do to it."""

import re
import shlex

from django.core.exceptions import ValidationError

UNCLOSED = "A quote is not closed. Put the prompt between a matching pair."

# Matching whole quotations is what leaves the punctuation inside a prompt as it was typed.
TYPOGRAPHY = re.compile(
    r"""
      (?P<plain> \\. | '[^']*' | "(?:\\.|[^"\\])*" )
    | (?P<curly> “(?:“[^“”]*”|[^“”])*” | „[^“”]*[“”] | (?<![^\s=])‘.*?’(?!\S) )
    | (?P<unclosed> ["'“„] | (?<![^\s=])‘ )
    | (?P<long_option> (?<!\S)[–—]-?(?=[a-z]{2}) )
    | (?P<short_option> (?<!\S)[–—](?=[a-z]) )
    | (?P<space> \s )
    """,
    re.VERBOSE | re.DOTALL,
)
REPLACEMENTS = {"long_option": "--", "short_option": "-", "space": " "}


def split_line(line: str) -> list[str]:
    try:
        return shlex.split(TYPOGRAPHY.sub(_as_in_a_shell, line))
    except ValueError:
        raise ValidationError("The line ends in a backslash.") from None


def _as_in_a_shell(found: re.Match[str]) -> str:
    match found.lastgroup:
        case "plain":
            return "" if found[0] == "\\\n" else found[0]
        case "curly":
            return shlex.quote(found[0][1:-1])
        case "unclosed":
            raise ValidationError(UNCLOSED)
    return REPLACEMENTS[str(found.lastgroup)]
