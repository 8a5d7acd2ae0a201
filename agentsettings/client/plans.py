"""The report of a plan or an apply, for a terminal and for a pull request.

Names, prompts and the messages that quote them were written by whoever opened the pull request, so
none of them may pass for a part of the report.
"""

import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

import click

from agentsettings.common.characters import printable

Report = dict[str, Any]

MARKS = {"create": "+", "update": "~", "delete": "-", "added": "+", "removed": "-"}
COLORS = {"+": "green", "~": "yellow", "-": "red"}
# What breaks a line, reorders it or hides in it. Joiners stay, as emoji and some scripts need them.
UNSEEN = re.compile(
    "[\n\r\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]|#(?=#\\[)"
)
MOST_NAMED = 12
# GitHub takes a comment of 65,536 characters.
MARKDOWN_ROOM, SECTION_ROOM = 60_000, 9_000


def as_text(report: Report) -> str:
    blocks = [list(_change_as_text(change)) for change in report["changes"]]
    for title, color, items in _sections(report):
        heading = click.style(f"{title}:", fg=color, bold=True)
        blocks.append([heading, *("  " + line for line in _listed(items, "*", _plain))])
    blocks.append([click.style(_plain(report["detail"]), bold=True)])
    return "\n\n".join("\n".join(block) for block in blocks)


def as_markdown(report: Report) -> str:
    """What needs a decision comes first, so that a long plan loses only differences."""
    blocks = ["### Agent Settings", report["detail"]]
    for title, _, items in _sections(report):
        lines = list(_listed(items, "-", _code))
        blocks += [f"#### {title}", "\n".join(_within(SECTION_ROOM, lines))]
    if changes := [_change_as_markdown(change) for change in report["changes"]]:
        blocks += ["#### Changes", *_within(MARKDOWN_ROOM - sum(map(len, blocks)), changes)]
    return "\n\n".join(blocks)


def _sections(report: Report) -> Iterator[tuple[str, str | None, list[tuple[str, str]]]]:
    gains = [(_some(each["who"]), gain) for each in report["widens"] for gain in each["gains"]]
    lost = "Forced" if report["status"] == "applied" else "Would be lost, so needs --force"
    sections = [
        ("Cannot be applied", "red", _by_path(report["errors"])),
        (lost, "red", _by_path(report["conflicts"])),
        ("Widens access", "yellow", gains),
        ("Rules, replayed on the last 30 days", None, list(map(_replayed, report["replays"]))),
        ("Notes", None, _by_path(report["notes"])),
    ]
    return (section for section in sections if section[2])


def _listed(
    items: list[tuple[str, str]], bullet: str, quote: Callable[[str], str]
) -> Iterator[str]:
    for what, group in groupby(items, key=lambda item: item[0]):
        texts = [quote(text) for _, text in group]
        if len(texts) == 1:
            yield f"{bullet} {quote(what)}: {texts[0]}"
        else:
            yield f"{bullet} {quote(what)}:"
            yield from (f"  {bullet} {text}" for text in texts)


def _by_path(remarks: list[dict[str, str]]) -> list[tuple[str, str]]:
    return [(each["path"], each["message"]) for each in remarks]


def _replayed(replay: dict[str, Any]) -> tuple[str, str]:
    def matches(side: dict[str, Any]) -> str:
        if not (side["examined"] or side["stopped_early"]):
            return f"{side['effect']}, with no call to judge"
        text = f"{side['effect']}, matching {side['matched']:,} of {side['examined']:,} calls"
        if side["matched"]:
            people = f"{side['people']:,} {'person' if side['people'] == 1 else 'people'}"
            text += f" ({people}; {side['went_ahead']:,} went ahead)"
        if side["unjudged"]:
            text += f", with {side['unjudged']:,} that the log cannot judge"
        return text + (", not counting the oldest" if side["stopped_early"] else "")

    sides = [("was", replay["before"]), ("now", replay["after"])]
    text = "; ".join(f"{when} {matches(side)}" for when, side in sides if side)
    return replay["rule"], text or "not replayed, for lack of time"


def _change_as_text(change: dict[str, Any]) -> Iterator[str]:
    mark = MARKS[change["action"]]
    title = f"{mark} {change['action']} {change['kind']} {_plain(change['name'])}"
    yield click.style(title, fg=COLORS[mark], bold=True)
    for field in change["fields"]:
        for mark, text in _lines_of(field):
            yield "    " + click.style(f"{mark or '|'} {text}", fg=COLORS.get(mark))


def _change_as_markdown(change: dict[str, Any]) -> str:
    title = f"**{change['action'].title()}** {change['kind']} {_code(change['name'])}"
    lines = [f"{mark or ' '} {text}" for f in change["fields"] for mark, text in _lines_of(f)]
    body = "\n".join(lines)
    if len(body) > SECTION_ROOM:
        body = f"{body[:SECTION_ROOM]}\n… and {len(body) - SECTION_ROOM:,} more characters"
    fence = "`" * max(3, _most_backticks(body) + 1)
    return f"{title}\n\n{fence}diff\n{body}\n{fence}" if lines else title


def _lines_of(field: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """A short value shares a line with its name."""
    name = _plain(field["name"])
    lines = [(MARKS.get(line["kind"], ""), _plain(line["text"])) for line in field["lines"]]
    if [mark for mark, _ in lines] in (["+"], ["-"], ["-", "+"]):
        yield from ((mark, f"{name}: {text}") for mark, text in lines)
    else:
        yield "", f"{name}:"
        yield from ((mark, f"  {text}") for mark, text in lines)


def _within(room: int, parts: list[str]) -> Iterator[str]:
    for index, part in enumerate(parts):
        if (room := room - len(part) - 2) < 0:
            yield f"\n**{len(parts) - index:,} more did not fit.** `agentsettings plan` shows all."
            return
        yield part


def _some(names: list[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _plain(text: str) -> str:
    """One line with nothing unseen. `##[` would start a command in a CI log."""
    return printable(UNSEEN.sub(lambda found: f"<U+{ord(found[0]):04X}>", text))


def _code(text: str) -> str:
    """A code span, in which GitHub and GitLab make no link, mention, image or HTML."""
    ticks = "`" * (_most_backticks(text) + 1)
    space = " " if "`" in text or not text else ""
    return f"{ticks}{space}{_plain(text)}{space}{ticks}"


def _most_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
