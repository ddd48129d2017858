"""What the general model presumes of the features that have a direction. All run from 0 to 1."""

FAULT = (1.0, 0.0, 0.0)
GRAVE_FAULT = (2.0, 0.5, 0.0)
DEMANDING = (0.5, 0.5, 0.0)
OPEN = (-4.0, 0.5, -4.5)
"""Where many answers would do, neither model is often wrong."""
SETTLED = (-5.0, 0.0, -2.0)

_FAULTS = (
    "wrong_steps undefined_names constraint_miss constraint_doubt option_unpicked option_forced"
    " option_contradicted option_changed unsupported_names"
    " unsupported_figures tool_guessed tool_needless tool_example_copied tool_misformatted"
    " tool_numbers_unused tool_omitted tool_misfit tool_rival tool_request_unmet tool_other_choice"
    " tool_duplicates tool_call_due tool_promised tool_repeated request_tool_errors"
)
_GRAVE_FAULTS = (
    "unsupported_words unsupported_share tool_unsupported tool_error_repeated tool_error_ignored"
)

DIRECTIONS = (
    dict.fromkeys(_FAULTS.split(), FAULT)
    | dict.fromkeys(_GRAVE_FAULTS.split(), GRAVE_FAULT)
    | {"request_reasoning": DEMANDING, "open_prose": OPEN, "trivial": SETTLED}
)
"""The heads' log-odds at 1, before any data. The rows may change the size, but not the sign.

Some of these never occur in a benchmark, such as a greeting or a tool's error.
"""
