import json
import shlex
import tomllib

from tests.support.pages import html


def test_each_snippet_parses_and_puts_the_token_in_the_users_own_settings(pages, profile):
    shown = html(pages.post("profile_connect", profile.pk, project="default", days=1))
    token, command, *files = (block.get_text() for block in shown.select("pre"))

    assert command.startswith("claude mcp add --scope user ")
    assert shlex.split(command)[-1] == f"Authorization: Bearer {token}"
    parsed = [json.loads(s) if s.startswith("{") else tomllib.loads(s) for s in files]
    assert [f"Bearer {token}" in str(config) for config in parsed] == [True] * 4
    places = [code.get_text() for code in shown.select("details summary code")]
    assert [place.partition("/")[0] for place in places] == ["~", "~", "~", "~", "User"]
