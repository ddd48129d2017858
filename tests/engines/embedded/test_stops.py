from hypothesis import given
from hypothesis import strategies as st

from veroic.engines.embedded.stops import StopFinder

WORDS = st.text("abc", max_size=4)


@given(pieces=st.lists(WORDS, max_size=8), stops=st.lists(WORDS, max_size=3))
def test_the_text_ends_at_the_first_stop_however_it_is_split(pieces, stops):
    finder, sent, text = StopFinder(stops), "", "".join(pieces)
    for piece in pieces:
        if not finder.found:
            sent += finder.feed(piece)
    for end in range(len(text) + 1):
        if ending := [stop for stop in stops if stop and text[:end].endswith(stop)]:
            assert sent == text[: end - max(map(len, ending))]
            break
    else:
        assert (sent + finder.held, finder.found) == (text, None)
