import pytest

from veroic.cascade.request import MAX_DEPTH, decode_body
from veroic.engines.protocol import ApiError


@pytest.mark.parametrize("innermost", [b"[]", b"{}", b'["text", 1.5]', b'{"a": null}'])
@pytest.mark.parametrize(("opening", "closing"), [(b"[0, ", b"]"), (b'{"a": ', b"}")])
def test_the_limit_on_nesting_is_exact(opening, closing, innermost):
    def nested(depth):
        return b'{"a": ' + opening * (depth - 2) + innermost + closing * (depth - 2) + b"}"

    assert "a" in decode_body(nested(MAX_DEPTH))
    with pytest.raises(ApiError, match="nested"):
        decode_body(nested(MAX_DEPTH + 1))
