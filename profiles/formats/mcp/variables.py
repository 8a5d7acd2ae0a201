"""Turning each client's variables and placeholders, such as `${env:TOKEN}`, into secrets."""

import re
from collections.abc import Callable

from capabilities.secrets.references import reference_to

VARIABLE = re.compile(
    r"\$\{\{ *(?:(?:vars?|env)\.|(?=github\.workspace\b))(?P<github>[\w.]+) *\}\}"
    r"|(?<!\$)\{(?:env:(?P<opencode>\w+)|file:(?P<file>[^{}]{1,200}))\}"
    # Copilot's first configurations gave only the name of a secret.
    r"|(?:^|(?<=Bearer ))(?P<copilot>COPILOT_MCP_\w+)$"
    r"|\$\{(?:env[:.]|input:|process\.env\.)?"
    r"(?P<braced>[^{}]{1,120}?)(?::-(?P<default>[^{}]*))?\}"
    # Without braces, only where it cannot be part of a password, a script or an escaped address.
    r"|(?:^|(?<=[=/])|(?<=Bearer ))\$(?P<bare>[A-Z_][A-Z0-9_]*)\b"
    r"|(?:^|(?<=Bearer ))%(?P<windows>[A-Za-z_]\w+)%"
)
CHECKOUT = {
    "workspaceFolder",
    "workspaceRoot",
    "workspacePath",
    "CLAUDE_PROJECT_DIR",
    "cwd",
    "PWD",
    "github.workspace",
}
# What the editor or the person's own machine fills in. None of it is a secret.
OF_THE_MACHINE = re.compile(
    r"userHome|workspace[A-Z]\w*(:.*)?|(config|command):.*|(relativeF|f)ile([A-Z]\w*)?"
    r"|(exec|extension)Path|__dirname|(CLAUDE_|CURSOR_)?PLUGIN_(ROOT|DATA)"
    r"|HOME|PATH|USER(NAME|PROFILE)?|(LOCAL)?APPDATA|TMPDIR|TEMP|XDG_\w+"
)
PLACEHOLDER = re.compile(
    r"(Bearer |Token |Basic )?(<[^<>]+>|([a-z]+[-_])?(your[-_ ][\w -]+|x{4,}|\.\.\.)"
    r"|(?!-)[\w -]*(key|token|secret|password|id|url|value)[\w -]{0,8}[-_ ]here"
    r"|(change|replace)[-_ ]?(me|this|with[\w -]+))",
    re.IGNORECASE,
)
PARAMETER = re.compile(r"(?<![\w-])([\w-]++)=([^&=]++)(?=&|$)")
CREDENTIAL_NAME = re.compile(r"(TOKEN|KEY|SECRET|PASSWORD|CONNECTION_STRING)$", re.IGNORECASE)


class Variables:
    """Translates one server's text, and collects what the import should report about it."""

    def __init__(self, own_secret: Callable[[str], str]) -> None:
        self.own_secret = own_secret
        """Names a secret for this server alone, given what the file calls the value."""
        self.uses_checkout = False
        self.lost_defaults: list[str] = []
        self.unfilled: list[str] = []
        self.files: list[str] = []

    def translate(self, text: str) -> str:
        return VARIABLE.sub(self._replacement, text)

    def without_placeholder(self, name: str, value: str) -> str:
        """A template's blank or `<your token>` is a secret still to be given, not its value."""
        if found := PLACEHOLDER.fullmatch(value):
            return (found[1] or "") + reference_to(self.own_secret(name))
        if not value and CREDENTIAL_NAME.search(name):
            return reference_to(self.own_secret(name))
        return PARAMETER.sub(lambda p: f"{p[1]}={self.without_placeholder(p[1], p[2])}", value)

    def _replacement(self, found: re.Match[str]) -> str:
        if path := found["file"]:  # An import reads no file that could hold a credential.
            self.files.append(path)
            return reference_to(self.own_secret(path.rpartition("/")[2]))
        kinds = ("braced", "bare", "windows", "github", "opencode", "copilot")
        name = next(filter(None, found.group(*kinds)))
        if found[0].startswith("${input:"):  # VS Code prompts for it, so it is always a secret.
            return secret_for(name)
        if name in CHECKOUT:
            self.uses_checkout = True
            return "."
        if name in {"/", "pathSeparator"}:
            return "/"
        if OF_THE_MACHINE.fullmatch(name):
            self.unfilled.append(found[0])
            return found[0]
        if found["default"]:
            self.lost_defaults.append(name)
        return secret_for(name)


def secret_name(variable: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_]", "_", variable).upper()[:127]
    return name if re.match("[A-Z_]", name) else f"_{name}"


def secret_for(variable: str) -> str:
    return reference_to(secret_name(variable))
