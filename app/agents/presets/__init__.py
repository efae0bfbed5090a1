"""The vendors' agents, as the user has them set up and logged in."""

from app.agents.presets import claude, codex, opencode, qwen

PRESETS = {"claude": claude.PRESET, "codex": codex.PRESET, "opencode": opencode.PRESET, "qwen": qwen.PRESET}
