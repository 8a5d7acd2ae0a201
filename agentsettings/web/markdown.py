"""Markdown that someone else wrote, as HTML that can run and load nothing."""

from django.utils.safestring import SafeString


def render_markdown(source: str) -> SafeString:
    from markdown_it import MarkdownIt  # A worker that only relays calls never needs it.

    # Raw HTML stays text, script links are not links, and an image becomes a link to it.
    parser = MarkdownIt("js-default", {"html": False}).disable("image")
    tokens = parser.parse(source)
    for token in tokens:
        if token.type in {"heading_open", "heading_close"}:  # The page has its own h1 and h2.
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        token.attrs.pop("style", None)  # A column's alignment, which the CSP would refuse.
    return SafeString(parser.renderer.render(tokens, parser.options, {}))
