from governor.runner.agents.base import Adapter
from governor.runner.agents.claude import Claude
from governor.runner.agents.codex import Codex

ADAPTERS: dict[str, type[Adapter]] = {
    "claude": Claude,
    "codex": Codex,
}
