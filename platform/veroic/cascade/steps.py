"""The timed parts of a request: each model call, each purchase, and the decision."""

import time
from dataclasses import dataclass, field

from veroic.engines.config import Role
from veroic.engines.protocol import EngineError, Headers
from veroic.engines.replies import Completion


@dataclass(slots=True)
class Step:
    name: str
    role: Role | None
    """Of the model that it calls."""
    headers: Headers
    """Tracing headers, for that model."""
    began: float = field(default_factory=time.perf_counter)
    ended: float | None = None
    is_cut: bool = True
    """Until it ends by itself."""
    error: EngineError | None = None
    completion: Completion | None = None

    def end(self, error: EngineError | None = None) -> None:
        if self.ended is None:
            self.ended, self.error, self.is_cut = time.perf_counter(), error, False

    def cut(self) -> None:
        self.ended = self.ended or time.perf_counter()
