from decimal import Decimal
from fractions import Fraction

import pytest
from babel.numbers import format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from veroic.text.conclusions import concluding_values
from veroic.text.languages import decimal_mark
from veroic.text.numbers import MAX_NUMERAL_CHARS, find_numerals, readings, shown_mark
from veroic.text.quantities import quantities, values_of

seeded = settings(derandomize=True, max_examples=300, deadline=None)
MARKS = {"en": ".", "de": ",", "fr": ",", "pt": ",", "en_IN": ".", "sv": ","}
PIECES = [*"0125.,'/ -−e^×½万٣²{}", "000", "\\,", "10^", " million", "\\frac{1}{0}"]


@pytest.mark.parametrize(
    ("numeral", "values"),
    [
        ("1.200", "1.2 1200"),
        ("1,200", "1200 1.2"),
        ("0,125", "0.125"),
        ("0.125", "0.125"),
        ("1234,567", "1234.567"),
        ("1.200,5", "1200.5"),
        ("1 200,500", "1200.5"),
        ("1'234'567.5", "1234567.5"),
        ("1,23,456", "123456"),
        ("-$1,200.50", "-1200.5"),
        ("−.5", "-0.5"),
        ("2,5E+06", "2500000"),
        ("١٢٫٥", "12.5"),
        ("1,2,3", ""),
        ("20.07.1969", ""),
        ("9" * (MAX_NUMERAL_CHARS + 1), ""),
    ],
    ids=lambda text: ascii(text)[:12],
)
def test_readings(numeral, values):
    assert readings(numeral) == tuple(map(Decimal, values.split()))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("It costs $1,250.50.", "1250.5"),
        ("It fell to -3 degrees", "-3"),
        ("气温是-3度", "-3"),
        ("pages 10-12", "10 12"),
        ("1,2,3 and 1, 200", "1 2 3 1 200"),
        ("in 2020 100 left", "2020 100"),
        ("about 3/4 of 2 1/2", "3/4 5/2"),
        ("1.5 million, or 3万5000, in 5千米", "1500000 35000 5"),
        ("2^10, -2^2, 1/2^{3} and 0^-1", "1024 -4 1/8"),
        (r"10{,}000 and 2 \times 10^{-3}", "10000 1/500"),
    ],
)
def test_quantities_in_running_text(text, values):
    assert [found[0] for found in quantities(text)] == list(map(Fraction, values.split()))


def test_the_decimal_mark_is_told_by_numerals_and_then_by_language():
    texts = ["It is 3,5 or 1.200", "Das sind 1.200", "It is 1.200", "1.200 Euro", "Hay 1.200"]
    assert list(map(decimal_mark, texts)) == [",", ",", ".", None, None]
    assert shown_mark("3,5 and 3.5") is None


@seeded
@given(st.integers(-(10**14), 10**14), st.integers(0, 5), st.sampled_from(sorted(MARKS)))
def test_what_a_locale_writes_is_read_back(digits, places, locale):
    value = Decimal(digits).scaleb(-places)
    written = format_decimal(value, locale=locale, decimal_quantization=False)
    assert value in readings(written)
    assert readings(written, MARKS[locale]) == (value,)
    assert list(find_numerals(f"Sum: {written}.")) == [(5, 5 + len(written), readings(written))]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=16).map("".join))
def test_any_text_is_read_in_order_without_overlap(text):
    end = 0
    for numeral in find_numerals(text):
        assert end <= numeral.start < numeral.end
        assert numeral.readings == readings(text[numeral.start : numeral.end])
        assert 1 <= len(numeral.readings) <= 2
        end = numeral.end
    assert all(quantities(text)) and all(concluding_values(text))
    assert len(values_of(text)) <= 2
