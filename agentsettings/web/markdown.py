"""Markdown that someone else wrote, as HTML that can run and load nothing."""

from django.utils.safestring import SafeString
from markdown_it import MarkdownIt

# Raw HTML stays text, script links are not links, and an image becomes a link to it.
_parser = MarkdownIt("js-default", {"html": False}).disable("image")


def render_markdown(source: str) -> SafeString:
    tokens = _parser.parse(source)
    for token in tokens:
        if token.type in {"heading_open", "heading_close"}:  # The page has its own h1 and h2.
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        token.attrs.pop("style", None)  # A column's alignment, which the CSP would refuse.
    return SafeString(_parser.renderer.render(tokens, _parser.options, {}))
