"""What a 401 from `/mcp` tells a client: what is wrong with its token, and where to sign in."""

from governor.gateway.sessions import ACCESS_PREFIX

RUN_PREFIX = "as_run_"
EXPLANATIONS = {
    ACCESS_PREFIX: "This access token has expired or been revoked. Refresh it, or sign in again.",
    RUN_PREFIX: (
        "This token has expired, or its run has ended. If you pasted it into a client, take it "
        "out and sign in when the client asks, or run 'agentsettings connect'."
    ),
}


def challenge(authorization: str, origin: str | None, otherwise: str) -> tuple[str, str]:
    """The reason, and the `WWW-Authenticate` header. Some clients show only one of them."""
    token = authorization.partition(" ")[2].strip()
    reason = next(
        (why for start, why in EXPLANATIONS.items() if token.startswith(start)), otherwise
    )
    details = {}
    if origin:
        details["resource_metadata"] = f"{origin}/.well-known/oauth-protected-resource/mcp"
    if token:
        details |= {"error": "invalid_token", "error_description": reason}
    listed = ", ".join(f'{name}="{value}"' for name, value in details.items())
    return reason, f"Bearer {listed}".strip()
