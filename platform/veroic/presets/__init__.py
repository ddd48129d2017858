"""Files that ship with the package. The folders link to the one copy at the project's root."""

from pathlib import Path

DEPLOYMENTS = Path(__file__).parent / "deployments"
RLLIB_CONFIGS = Path(__file__).parent / "rllib_configs"
GENERAL_BUNDLE = Path(__file__).parent / "general"
