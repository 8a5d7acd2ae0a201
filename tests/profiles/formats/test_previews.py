import json

from capabilities.models import McpServer
from profiles.formats.exporting import export
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from profiles.services.lifecycle import profile_promote
from tests.support.cast import make_profile


def test_a_dry_run_counts_what_a_profile_inherits_from_the_new_default(owner, outsider):
    profile_promote(owner, make_profile(owner, "Main", capability_allowlist=["supacloud.full"]))
    make_profile(owner, "Reviewer", slug="reviewer")
    files = [SourceFile(*each) for each in export(owner, "native").files.items()]

    previewed, done = (import_files(outsider, files, dry_run=dry) for dry in (True, False))

    assert previewed == done


def test_an_input_is_a_secret_whatever_its_name_and_a_flag_is_no_placeholder(owner):
    server = {"command": "x", "args": ["--start-here"], "env": {"A": "${input:workspaceToken}"}}
    file = SourceFile(".vscode/mcp.json", json.dumps({"servers": {"chat": server}}).encode())
    import_files(owner, [file], dry_run=False)

    config = McpServer.objects.get(name="chat").config
    assert config["args"] == ["--start-here"]
    assert config["env"] == {"A": "${{ secrets.WORKSPACETOKEN }}"}
