"""Veroic: large-model quality at close to small-model cost."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from veroic.engines.protocol import ApiError
    from veroic.library import Veroic

__all__ = ["ApiError", "Veroic"]


def __getattr__(name: str) -> object:
    """Imports on first use, so that the command starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'veroic' has no attribute {name!r}")
    from veroic import library

    return getattr(library, name)
