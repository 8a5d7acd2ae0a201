from governor.runner.agents.base import Adapter
from governor.runner.agents.claude import Claude
from governor.runner.agents.codex import Codex
from governor.runner.agents.gemini import Gemini
from governor.runner.agents.openrouter import OpenRouter
from governor.runner.agents.qwen import Qwen

ADAPTERS: dict[str, type[Adapter]] = {
    "claude": Claude,
    "codex": Codex,
    "gemini": Gemini,
    "qwen": Qwen,
    "openrouter": OpenRouter,
}
