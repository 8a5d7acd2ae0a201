"""The agent CLIs, and what the server knows of each. The client reads this too, so no Django.

To add one, give it an entry in `Agent` and an adapter, `governor/runner/agents/<name>.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, Self


@dataclass(frozen=True, kw_only=True)
class Enforcement:
    """How far rules hold for a CLI's own tools. Its hook judges each call before it is made."""

    prompts: bool = True
    """Whether an interactive run can ask in the CLI's own prompt. Otherwise it uses the inbox."""
    sandbox: str = ""
    """What the CLI's own sandbox holds where the hook sees nothing. Empty if it is given none."""
    gaps: tuple[str, ...] = ()
    """What it cannot hold, in sentences for the Rules page."""


@dataclass(frozen=True, kw_only=True)
class Traits:
    label: str
    provider: str
    """The provider in genai-prices that lists its models."""
    models: Mapping[str, str]
    """Built-in ids and labels. Newest first in a family: the alias "sonnet" takes the first."""
    price_prefix: str = ""
    """What that provider puts before a model's id."""
    nearest_effort: Mapping[str, str] = field(default_factory=dict)
    """For each effort that the CLI lacks, the one to use in its place."""
    top_effort: Mapping[str, str] = field(default_factory=dict)
    """For models that stop short of max: a pattern for their ids, and their highest effort."""
    limits_turns: Literal["always", "headless", "never"] = "always"
    searches_unseen: bool = False
    """Whether its provider runs its web searches, so that its hook never hears of them."""
    reads_through_shell: bool = False
    can_skip_project_instructions: bool = True
    enforcement: Enforcement = Enforcement()


FAILURES_UNMASKED = "The output of a command that fails is not masked."
IN_QWEN_CODE = Enforcement(gaps=(FAILURES_UNMASKED, "What a monitor reports is not masked."))


# Each name is stored with profiles and triggers, and has at most 16 characters.
class Agent(StrEnum):
    CLAUDE = "claude", Traits(
        label="Claude Code",
        provider="anthropic",
        models={
            "claude-sonnet-5-5": "Claude Sonnet 5.5",
            "claude-opus-5-5": "Claude Opus 5.5",
            "claude-haiku-5-5": "Claude Haiku 5.5",
            "claude-fable-5-2": "Claude Fable 5.2",
            "claude-opus-5-6": "Claude Opus 5.6",
            "claude-sonnet-5": "Claude Sonnet 5",
            "claude-opus-5": "Claude Opus 5",
            "claude-haiku-4-5": "Claude Haiku 4.5",
        },
        nearest_effort={"minimal": "low"},
        limits_turns="headless",
        enforcement=Enforcement(
            sandbox=(
                "Its commands cannot open denied files or reach denied hosts. On Linux that takes "
                "bubblewrap, and socat for hosts. On macOS the starter rules alone lock nothing."
            ),
            gaps=(
                FAILURES_UNMASKED,
                "The person's own hooks run beside ours, and could alter a judged call.",
            ),
        ),
    )  # fmt: skip
    CODEX = "codex", Traits(
        label="Codex",
        provider="openai",
        models={
            "gpt-6.2-sol": "GPT-6.2 Sol",
            "gpt-6.1-terra": "GPT-6.1 Terra",
            "gpt-6-luna": "GPT-6 Luna",
            "gpt-6.3-astra": "GPT-6.3 Astra",
            "gpt-5.5": "GPT-5.5",
        },
        nearest_effort={"minimal": "low"},
        # Codex passes an effort on without checking that the model has it.
        top_effort={r"gpt-5\.[2-5]\b|gpt-5\.1-codex-max": "xhigh", r"gpt-5(\.1)?(-|$)|o\d": "high"},
        limits_turns="never",
        reads_through_shell=True,
        searches_unseen=True,
        enforcement=Enforcement(
            prompts=False,
            sandbox="Its commands cannot open denied files or reach denied hosts.",
            gaps=(
                "What a command prints while it is still running is not masked.",
                "Its web searches are not audited. They are off if, when a run starts, a rule "
                "could stop one.",
            ),
        ),
    )  # fmt: skip
    GEMINI = "gemini", Traits(
        label="Gemini",
        provider="google",
        models={
            "gemini-4-argon": "Gemini 4 Argon",
            "gemini-3.8-flash": "Gemini 3.8 Flash",
            "gemini-3.1-pro-preview": "Gemini 3.1 Pro Preview",
        },
        nearest_effort={"minimal": "low", "medium": "high", "max": "high"},
        can_skip_project_instructions=False,
    )  # fmt: skip
    QWEN = "qwen", Traits(
        label="Qwen Code",
        provider="openrouter",
        price_prefix="qwen/",
        models={
            "qwen3-coder-plus": "Qwen3 Coder Plus",
            "qwen3.7-max": "Qwen3.7 Max",
            "qwen3.7-plus": "Qwen3.7 Plus",
        },
        nearest_effort={"minimal": "low"},
        enforcement=IN_QWEN_CODE,
    )  # fmt: skip
    OPENROUTER = "openrouter", Traits(
        label="OpenRouter",
        provider="openrouter",
        models={
            "moonshotai/kimi-k3": "Kimi K3",
            "z-ai/glm-5.4": "GLM 5.4",
            "deepseek/deepseek-v4-pro": "DeepSeek V4 Pro",
            "minimax/minimax-m4": "MiniMax M4",
        },
        nearest_effort={"minimal": "low"},
        enforcement=IN_QWEN_CODE,
    )  # fmt: skip

    traits: Traits

    def __new__(cls, name: str, *traits: Traits) -> Self:
        """The star is for mypy, which also checks a look-up, `Agent(name)`, against this."""
        agent = str.__new__(cls, name)
        agent._value_, (agent.traits,) = name, traits
        return agent

    @property
    def label(self) -> str:
        return self.traits.label


def agent_choices() -> list[tuple[str, str]]:
    """A model field takes this function, not its result, so that a new agent needs no migration."""
    return [(agent.value, agent.label) for agent in Agent]


@dataclass(frozen=True, kw_only=True)
class ClientTraits:
    """How far rules hold in a session that a person starts, on a connected machine."""

    label: str
    prompts: bool
    """Whether it can ask in its own prompt. Otherwise it uses the inbox."""
    reports_usage: bool = True
    gaps: tuple[str, ...] = ()


def _session_of(agent: Agent, label: str, *gaps: str) -> ClientTraits:
    return ClientTraits(label=label, prompts=agent.traits.enforcement.prompts, gaps=gaps)


RESULTS_UNMASKED = "Results are not masked, and a search can quote a denied file."
CLIENTS = {
    "claude": _session_of(Agent.CLAUDE, "Claude Code", *Agent.CLAUDE.traits.enforcement.gaps),
    "codex": _session_of(
        Agent.CODEX,
        "Codex",
        "What a command prints while it is still running is not masked.",
        "Its web searches are neither judged nor audited.",
    ),
    "gemini": _session_of(Agent.GEMINI, "Gemini CLI", "It runs no hook in an untrusted folder."),
    "qwen": _session_of(Agent.QWEN, "Qwen Code", *IN_QWEN_CODE.gaps),
    "copilot": ClientTraits(
        label="Copilot CLI", prompts=True, gaps=("The error of a tool that fails is not masked.",)
    ),
    "cursor": ClientTraits(
        label="Cursor",
        prompts=False,
        reports_usage=False,
        gaps=(RESULTS_UNMASKED, "Tab completions and cloud agents are not judged."),
    ),
    "vscode": ClientTraits(
        label="VS Code",
        prompts=True,
        reports_usage=False,
        gaps=(
            RESULTS_UNMASKED,
            "Completions and attached files are not judged, and an extension's tools only by name.",
            "A command is judged as if its terminal were still in the checkout.",
            "A checkout's settings can switch hooks off.",
        ),
    ),
}
