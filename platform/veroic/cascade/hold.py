"""When to look at a streamed draft that is kept from its client."""

import asyncio
import math

from veroic.cascade.call import Call
from veroic.control.prefix import CUTS
from veroic.control.tariff import text_tokens
from veroic.text.answers import visible_text

LONG_HOLD_SECONDS = 30.0
"""For an answer that is of use only whole, unless `max_hold_seconds` is longer."""
FIRST_LOOK_TOKENS = CUTS[0]
LOOK_GROWTH = 1.5
"""From one look to the next, so that all of them together take linear time."""
TICK_SECONDS = 0.1
"""The draft's length is read this often, and not at each token, so a quick draft is never read."""


class Hold:
    def __init__(self, call: Call, seconds: float, *, looks: bool) -> None:
        """`seconds` count from the answer's first token. Without `looks`, only they end a wait."""
        self._call, self._seconds = call, seconds
        self._next_look = FIRST_LOOK_TOKENS if looks else math.inf
        self._deadline = math.inf
        self._text, self._num_read = "", 0
        self.num_tokens = 0.0
        """Of the answer so far, by its length, as training counts them."""
        self.is_over = False

    async def wait(self) -> None:
        """Until the draft ends, the next look is due, or the hold is over."""
        clock, call, stream = asyncio.get_running_loop().time, self._call, self._call.assembler
        assert stream
        while True:
            before = clock()
            if await call.ends_within(min(TICK_SECONDS, self._deadline - before)):
                return
            pieces = stream.content_since(self._num_read)
            self._text += "".join(pieces)
            self._num_read += len(pieces)
            answer = visible_text(self._text).strip()
            is_thinking = self._text.strip() and "<think>".startswith(answer)
            if is_thinking or not stream.has_answer:
                self._deadline = math.inf  # A lone `</think>` shows that no answer had begun.
                continue
            self._deadline = min(self._deadline, before + self._seconds)
            self.num_tokens, self.is_over = text_tokens(answer), clock() >= self._deadline
            if self.is_over or self.num_tokens >= self._next_look:
                self._next_look = self.num_tokens * LOOK_GROWTH
                return
