"""Each client's way of leaving a value out of a file, as a reference to a secret."""

import re

from capabilities.references import reference_to

VARIABLE = re.compile(
    r"\$\{(?:env:|input:|process\.env\.)?"
    r"(?P<braced>[^{}]{1,120}?)(?::-(?P<default>[^{}]*))?\}"
    # Without braces, only where it cannot be part of a password, a script or an escaped address.
    r"|(?:^|(?<=[=/])|(?<=Bearer ))\$(?P<bare>[A-Z_][A-Z0-9_]*)\b"
    r"|(?:^|(?<=Bearer ))%(?P<windows>[A-Za-z_]\w+)%"
)
CHECKOUT = {"workspaceFolder", "workspaceRoot", "workspacePath", "CLAUDE_PROJECT_DIR"}
PLACEHOLDER = re.compile(r"(Bearer )?(<[^<>]+>|your[-_ ][\w -]+)", re.IGNORECASE)
CREDENTIAL_NAME = re.compile(r"(TOKEN|KEY|SECRET|PASSWORD|CONNECTION_STRING)$", re.IGNORECASE)


class Variables:
    """Translates one server's text, and remembers what it met."""

    def __init__(self) -> None:
        self.uses_checkout = False
        self.lost_defaults: list[str] = []

    def translate(self, text: str) -> str:
        return VARIABLE.sub(self._replacement, text)

    def _replacement(self, found: re.Match[str]) -> str:
        name = found["braced"] or found["bare"] or found["windows"]
        if name in CHECKOUT:
            self.uses_checkout = True
            return "."
        if name in {"/", "pathSeparator"}:
            return "/"
        if found["default"]:
            self.lost_defaults.append(name)
        return secret_for(name)


def secret_for(variable: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_]", "_", variable).upper()[:127]
    return reference_to(name if re.match("[A-Z_]", name) else f"_{name}")


def without_placeholder(name: str, value: str) -> str:
    """A template's blank or `<your token>` is a secret still to be given, not its value."""
    if found := PLACEHOLDER.fullmatch(value):
        return (found[1] or "") + secret_for(name)
    return secret_for(name) if not value and CREDENTIAL_NAME.search(name) else value
