import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from veroic.engines.events import EventReader
from veroic.engines.protocol import EngineError

FINISH = b'data: {"choices":[{"index":0,"finish_reason":"stop"}]}\n\n'
TRAPS = st.sampled_from(["error", '"error":', "data: {", "[DONE]", "\n\ndata: [DONE]\n\n", "é"])


@given(
    texts=st.lists(TRAPS | st.text(max_size=8), max_size=6),
    newline=st.sampled_from([b"\n", b"\r\n", b"\r"]),
    prefix=st.sampled_from([b"data: ", b"data:", b": ping\ndata: ", b": ping\n\nid: 1\ndata: "]),
    size=st.integers(1, 200),
)
def test_events_survive_any_dialect_and_any_split(texts, newline, prefix, size):
    payloads = [json.dumps({"token": text}, ensure_ascii=False).encode() for text in texts]
    sent = b"".join(prefix + data + b"\n\n" for data in [*payloads, b"[DONE]", b'{"late":1}'])
    sent = sent.replace(b"\n", newline)
    reader = EventReader()
    items = [reader.feed(sent[at : at + size]) for at in range(0, len(sent), size)]
    assert b"".join(items) == b"".join(b"data: " + data + b"\n\n" for data in payloads)
    assert all(item.endswith(b"\n\n") for item in items if item)
    assert (reader.done, reader.error) == (True, None)


def test_a_real_vllm_stream_passes_unchanged(shared_data):
    sent = (shared_data / "vllm-replies" / "stream_usage.sse").read_bytes()
    reader = EventReader()
    assert reader.feed(sent) + b"data: [DONE]\n\n" == sent
    reader.check_complete(1)


def test_data_over_several_lines_is_one_event():
    assert json.loads(EventReader().feed(b'data: {"a":\ndata: 1}\n\n')[6:]) == {"a": 1}


@pytest.mark.parametrize(
    "event",
    [
        b'data: {"error": {"message": "boom"}}\n\n',
        b'data: {"object": "error", "message": "boom"}\n\n',
        b"event: error\ndata: boom\n\n",
    ],
)
def test_an_error_ends_the_stream_after_what_came_before(event):
    reader = EventReader()
    assert reader.feed(b'data: {"error":null}\n\n' + event + FINISH) == b'data: {"error":null}\n\n'
    assert b"boom" in reader.error


def test_a_last_event_needs_no_blank_line_but_must_be_whole():
    whole, cut = EventReader(), EventReader()
    assert whole.feed(FINISH[:-2]) + whole.flush() == FINISH
    assert cut.feed(FINISH[:-4]) + cut.flush() == b""


def test_without_done_every_choice_must_have_finished():
    reader = EventReader()
    reader.feed(FINISH)
    reader.check_complete(1)
    with pytest.raises(EngineError, match="ended before"):
        reader.check_complete(2)
