"""TauriTavern agent profiles: one JSON object, alone or embedded in a preset or card."""
