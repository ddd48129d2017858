"""What the replicas have learned of each engine, gathered for the status."""

from collections.abc import Mapping

from veroic.engines.config import Role

SHOWN_SECONDS = 5.0
"""After the last report that names an adaptation."""


class AdaptationBoard:
    def __init__(self) -> None:
        self._reported_at: dict[tuple[Role, str], float] = {}

    def update(self, adaptations: Mapping[Role, list[str]], now: float) -> None:
        for role, texts in adaptations.items():
            for text in texts:
                if (role, text) not in self._reported_at:
                    self._forget_old(now)
                self._reported_at[role, text] = now

    def current(self, now: float) -> dict[Role, list[str]]:
        self._forget_old(now)
        by_role: dict[Role, list[str]] = {}
        for role, text in self._reported_at:
            by_role.setdefault(role, []).append(text)
        return by_role

    def _forget_old(self, now: float) -> None:
        self._reported_at = {
            key: at for key, at in self._reported_at.items() if now - at < SHOWN_SECONDS
        }
