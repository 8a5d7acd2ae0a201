"""Checks of single values. Migrations import these by name."""

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator

from profiles import tokens
from profiles.policy import grants

PERSONA_TOKENS = 200
LONG_TEXT_BYTES = 64 * 1024
# It never starts with a hyphen, which a CLI would read as an option.
MODEL_ID = r"[A-Za-z0-9][A-Za-z0-9_.:/@\[\]-]*"

validate_color = RegexValidator(r"\A#[0-9a-f]{6}\Z", "Use a hex colour such as #4f46e5.")
validate_model_id = RegexValidator(
    rf"\A{MODEL_ID}\Z",
    "Use the provider's id for the model, such as claude-sonnet-5-5.",
)


def validate_persona(persona: str) -> None:
    if tokens.exceeds(persona, PERSONA_TOKENS):
        raise ValidationError(
            f"The persona is over {PERSONA_TOKENS} tokens. "
            "Shorten it, or move the detail to Instructions."
        )


def validate_long_text(text: str) -> None:
    if (size := len(text.encode())) > LONG_TEXT_BYTES:
        raise ValidationError(f"This is {size:,} bytes; the limit is 64 KB ({LONG_TEXT_BYTES:,}).")


def validate_grants(allowlist: list[str]) -> None:
    if malformed := [f"“{grant}”" for grant in allowlist if not grants.is_well_formed(grant)]:
        raise ValidationError(
            f"Not a grant: {', '.join(malformed[:5])}. Use a tier (supacloud.read.*), "
            "a server (github.*), one tool (task.list) or supacloud.full."
        )
