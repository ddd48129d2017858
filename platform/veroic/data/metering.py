"""The tokens that a recorded row took: as the engines counted them, or else from its length."""

from msgspec.structs import replace

from veroic.control.estimate import MIN_CACHED_TOKENS
from veroic.control.recall import Visit
from veroic.control.replay import Metered
from veroic.control.tariff import Tokens, text_tokens
from veroic.data.recording import Recording
from veroic.signals.types import SELF_CONSISTENCY, VERIFIER
from veroic.text.conversation import history


def meter(row: Recording, *, reads_enhanced_text: bool = True) -> Metered:
    default, enhanced = row.default, row.answer("enhanced")
    request = row.to_request()
    answer = default.to_draft() if row.has_draft else None
    draft = Tokens.of(request, answer, default.prompt_tokens, default.completion_tokens)
    if draft.prompt >= MIN_CACHED_TOKENS:
        draft = replace(draft, visit=Visit(history(row.messages), row.time or 0.0))
    settled = None
    if enhanced and (reads_enhanced_text or enhanced.completion_tokens is not None):
        settled = Tokens(
            enhanced.prompt_tokens or draft.prompt,
            Tokens.of({}, enhanced.to_draft()).answer
            if enhanced.completion_tokens is None
            else enhanced.completion_tokens,
        )
    elif enhanced and enhanced.prompt_tokens:
        settled = Tokens(enhanced.prompt_tokens, draft.answer)

    paid = {}
    if default.samples:
        paid[SELF_CONSISTENCY] = Tokens(draft.prompt, text_tokens(*default.samples))
    if default.verifier is not None:
        paid[VERIFIER] = Tokens(draft.prompt + draft.answer, 1)
    for name, total in default.paid_tokens.items():
        written = min(paid[name].answer, total) if name in paid else 0.0
        paid[name] = Tokens(total - written, written)
    return Metered(draft, settled, paid)
