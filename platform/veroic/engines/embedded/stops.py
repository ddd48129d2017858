"""Finds stop strings in text that arrives in pieces."""

from collections.abc import Iterable


class StopFinder:
    """Holds back the end of the text for as long as it could be the start of a stop string."""

    def __init__(self, stops: Iterable[str]) -> None:
        self._stops = [stop for stop in stops if stop]
        self.found: str | None = None
        self.held = ""
        """Text that is not yet safe to send. Once a stop is found, the text after it."""

    def feed(self, piece: str) -> str:
        """The text that is now known to come before any stop string."""
        text = self.held + piece
        hits = [(at + len(stop), at, stop) for stop in self._stops if (at := text.find(stop)) >= 0]
        if hits:
            end, start, self.found = min(hits)
            self.held = text[end:]
            return text[:start]
        safe = next(
            at
            for at in range(len(text) + 1)
            if at == len(text) or any(stop.startswith(text[at:]) for stop in self._stops)
        )
        self.held = text[safe:]
        return text[:safe]
