"""One choice of a reply, as it is generated: from logits to the deltas that the client sees."""

from dataclasses import dataclass, field

import numpy as np
import torch
from llguidance import LLMatcher
from tokenizers.decoders import DecodeStream
from torch import Tensor

from veroic.engines.embedded.model import Model
from veroic.engines.embedded.request import Request, Tool
from veroic.engines.embedded.sampler import Sampler
from veroic.engines.embedded.stops import StopFinder
from veroic.engines.embedded.tools import CALL_TAG, read_calls
from veroic.engines.protocol import EngineError
from veroic.engines.wire import token_logprob
from veroic.text.chat import Json


@dataclass(slots=True, frozen=True)
class Plan:
    """What the choices of one request share."""

    request: Request
    prompt: list[int]
    max_tokens: int
    num_choices: int
    opening_matcher: LLMatcher | None
    call_matcher: LLMatcher | None
    """The grammar to take up if free text opens a tool call."""


@dataclass(slots=True)
class Delta:
    """What one token adds to a choice."""

    index: int
    text: str = ""
    logprob: Json | None = None
    tool_calls: list[Json] = field(default_factory=list)
    finish_reason: str | None = None


class Choice:
    def __init__(self, model: Model, plan: Plan, index: int) -> None:
        request = plan.request
        self.tokens = list(plan.prompt)
        self._model = model
        self._plan = plan
        self._index = index
        self._sampler = Sampler(
            request, model.defaults, plan.prompt, index=index, count=plan.num_choices
        )
        self._decoder = DecodeStream(skip_special_tokens=True)
        self._matcher = plan.opening_matcher and plan.opening_matcher.deep_copy()
        stops = [request.stop] if isinstance(request.stop, str) else request.stop
        self._stops = StopFinder([*stops, CALL_TAG] if request.functions else stops)
        self._call_text: list[str] | None = [] if request.must_call else None

    def advance(self, logits: Tensor) -> Delta:
        """Pick the next token."""
        request, delta = self._plan.request, Delta(self._index)
        token = self._sampler.pick(logits, self._allowed(logits.device))
        self.tokens.append(token)
        if request.logprobs:
            delta.logprob = self._logprob(logits, token)
        ended = token in self._model.end_tokens and bool(self._matcher or not request.ignore_eos)
        if not ended:
            if self._matcher is not None:
                self._matcher.consume_token(token)
            piece = self._decoder.step(self._model.tokenizer.backend_tokenizer, token)
            delta.text = self._route(piece or "")
        if self._matcher is not None:
            if self._matcher.is_error():
                cause = self._matcher.get_error().splitlines()[0]
                raise EngineError(f"the schema is too complex to follow: {cause}", 400, worked=True)
            ended |= self._matcher.is_stopped()
        if ended or self._stops.found:
            self._finish(delta, "stop")
        elif len(self.tokens) - len(self._plan.prompt) >= self._plan.max_tokens:
            self._finish(delta, "length")
        return delta

    def _route(self, piece: str) -> str:
        """Send new text to the tool calls or to the content, and return the content's share."""
        if self._call_text is not None:
            self._call_text.append(piece)
            return ""
        text = self._stops.feed(piece)
        if self._stops.found == CALL_TAG and self._plan.request.functions:
            rest, self._stops = self._stops.held, StopFinder(())
            self._call_text = [rest]
            if self._plan.call_matcher is not None:
                self._matcher = self._plan.call_matcher.deep_copy()
                # The tag's last token may run on into the call, or into something else.
                tokens = self._model.vocabulary.tokenize_str(rest)
                if self._matcher.validate_tokens(tokens) == len(tokens):
                    self._matcher.consume_tokens(tokens)
                else:
                    self._call_text = []
        return text

    def _finish(self, delta: Delta, reason: str) -> None:
        delta.finish_reason = reason
        if self._call_text is None:
            delta.text += "" if self._stops.found else self._stops.held
            return
        delta.tool_calls = read_calls(text := "".join(self._call_text))
        if not delta.tool_calls:
            delta.text += CALL_TAG + text
        elif not isinstance(self._plan.request.tool_choice, Tool):
            # A call that the request named ends with `stop`, as in OpenAI's API.
            delta.finish_reason = "tool_calls"

    def _allowed(self, device: torch.device) -> Tensor | None:
        if self._matcher is None:
            return None
        allowed = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8) > 0
        return torch.from_numpy(allowed[: self._model.vocabulary_size]).to(device)

    def _logprob(self, logits: Tensor, token: int) -> Json:
        """From the model's own distribution, before temperature, penalties and grammar."""

        def entry(token: int, logprob: float) -> Json:
            return token_logprob(self._model.vocabulary.decode_bytes([token]), logprob)

        logprobs = torch.log_softmax(logits, dim=0)
        top = logprobs.topk(self._plan.request.top_logprobs)
        options = list(map(entry, top.indices.tolist(), top.values.tolist()))
        return entry(token, float(logprobs[token])) | {"top_logprobs": options}
