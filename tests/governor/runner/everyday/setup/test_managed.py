"""The files that `connect --managed` writes for a device manager."""

import sys
import tomllib

from governor.runner.everyday.clients import NAMES
from governor.runner.everyday.setup.managed import write_managed

TOKEN = "made-up" + "-token"


def test_they_suit_every_user_and_keep_what_the_admin_had(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    monkeypatch.setattr(sys, "executable", str(home / "venv/python"))
    monkeypatch.setenv("AGENTSETTINGS_URL", "https://agents.example")
    monkeypatch.setenv("AGENTSETTINGS_TOKEN", TOKEN)
    requirements = (out := tmp_path / "out") / "linux/etc/codex/requirements.toml"
    requirements.parent.mkdir(parents=True)
    requirements.write_text('allowed_approval_policies = ["untrusted"]\n')

    write_managed(tmp_path / "dry", list(NAMES), dry_run=True)
    for _ in range(2):
        write_managed(out, list(NAMES), dry_run=False)

    assert list(tmp_path.iterdir()) == [out]
    texts = {str(f.relative_to(out)): f.read_text() for f in out.rglob("*") if f.is_file()}
    readme = texts.pop("README.md")
    assert "windows/Program Files/ClaudeCode/managed-settings.d/agentsettings.json" in texts
    assert (
        "`/Library/Application Support/ClaudeCode/managed-settings.d/agentsettings.json`" in readme
    )
    for name, text in texts.items():
        assert f"`{name}`" in readme
        assert TOKEN not in text
        assert str(home) not in text
    codex = tomllib.loads(requirements.read_text())
    assert codex["allowed_approval_policies"] == ["untrusted"]
    [group] = codex["hooks"]["PreToolUse"]
    assert group["hooks"][0]["command"].startswith(
        "/opt/agentsettings/bin/python -I -m governor.runner.hooks.program "
        "--managed codex https://agents.example "
    )
