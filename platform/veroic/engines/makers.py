"""What some makers' servers do in silence, so that no refusal can teach it."""

import re

from veroic.engines.changes import Change, Rename, SchemaInPrompt
from veroic.engines.protocol import CONTEXT_OVERFLOW, EngineError
from veroic.text.chat import Json, content_text

_CHANGES: dict[str, tuple[Change, ...]] = {
    "anthropic": (SchemaInPrompt(),),
    "ollama": (Rename("max_completion_tokens", "max_tokens"),),
}
_MIN_JUDGED_TOKENS = 256
_OLLAMA_REPLY = re.compile(rb'"system_fingerprint": ?"fp_ollama"')
_OLLAMA_LISTING = re.compile(rb'"owned_by": ?"library"')
_PROMPT_TOKENS = re.compile(rb'"prompt_tokens": ?(\d{1,9})\b')
# A token rarely spans two words, or more than four characters of a script without spaces.
_AT_LEAST_A_TOKEN = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]{1,4}|[^\s\u3000-\u9fff]+")


class Maker:
    """Whose server is behind a URL, as far as it has shown."""

    def __init__(self, model: str | None) -> None:
        self.name = "anthropic" if model and model.startswith("claude") else ""
        self._has_seen_reply = False

    @property
    def changes(self) -> tuple[Change, ...]:
        return _CHANGES.get(self.name, ())

    def see_listing(self, listing: bytes) -> None:
        if _OLLAMA_LISTING.search(listing):
            self.name = "ollama"

    def see_reply(self, reply: bytes) -> None:
        """A completion, or the start of a stream."""
        if not self._has_seen_reply and _OLLAMA_REPLY.search(reply):
            self.name = "ollama"
        self._has_seen_reply = True

    def check_whole_prompt(self, request: Json, reply: bytes) -> None:
        """Ollama leaves out what does not fit, and only its count of tokens tells."""
        if self.name != "ollama" or not (counts := _PROMPT_TOKENS.findall(reply)):
            return
        # A chat template may leave out the reasoning of earlier turns.
        texts = (content_text(each.get("content")) for each in request["messages"])
        least = sum(len(_AT_LEAST_A_TOKEN.findall(it.rpartition("</think>")[2])) for it in texts)
        if least >= _MIN_JUDGED_TOKENS and 0 < (read := int(counts[-1])) < 0.9 * least:
            raise EngineError(
                f"the prompt is over the model's context length: the server read {read} tokens of "
                f"about {least} or more. Shorten it, or raise OLLAMA_CONTEXT_LENGTH",
                400,
                code=CONTEXT_OVERFLOW,
                worked=True,
            )
