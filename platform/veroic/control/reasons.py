"""Every reason that an answer can give for its route."""

from enum import StrEnum
from typing import Self


class Reason(StrEnum):
    """Its value is what a reply shows, and `words` explains it to a person."""

    words: str

    def __new__(cls, value: str, words: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_, member.words = value, words
        return member

    ACCEPTED = "accepted", "escalating was worth less than the budget's price"
    RISKY = "risky", "escalating was worth the budget's price"
    EXPLORE = "explore", "picked at random, so that the recordings cover every kind of request"
    DEFAULT_OVERFLOW = "default_overflow", "the prompt is too long for the small model"
    DEFAULT_FAILED = "default_failed", "the small model failed"
    DEFAULT_REJECTED = "default_rejected", "the small model refused the request"
    DEFAULT_FULL = "default_full", "the small model was over its rate limit"
    FAILOVER = "failover", "the small model gave no answer, and failover is on"
    REQUESTED = "requested", "the request asked for the large model"
    NO_CREDIT = "no_credit", "the budget had no credit left"
    NO_MONEY = "no_money", "the spend had not yet earned this call's cost"
    LIMIT_REACHED = "limit_reached", "the day's or month's limit could not cover this call"
    DECLINED = "declined", "the request declined escalation"
    LIVE_STREAMING = "live_streaming", "this tenant streams its drafts live"
    HELD_TOO_LONG = "held_too_long", "a tool call was still being written when the hold ended"
    BUDGET_UNAVAILABLE = "budget_unavailable", "the Budget actor was away"
    ENHANCED_COLD = "enhanced_cold", "the enhanced pool had no replica"
    ENHANCED_FULL = "enhanced_full", "the enhanced pool was full"
    ENHANCED_DOWN = "enhanced_down", "the large model was being rested after failures"
    ENHANCED_REJECTED = "enhanced_rejected", "the large model refused the request"
    ENHANCED_TIMEOUT = "enhanced_timeout", "the large model timed out"
    ENHANCED_FAILED = "enhanced_failed", "the large model failed"
    ENHANCED_EMPTY = "enhanced_empty", "the large model's answer was empty or filtered"
    ENHANCED_BLOCKED = (
        "enhanced_blocked",
        "the large model's answer held one of the operator's patterns",
    )
    BLOCKED = "blocked", "the answer held one of the operator's patterns, and was withheld"
    FORCED = "forced", "the operator has forced this route"
    PASSTHROUGH = "passthrough", "the model name is an alias of this pool"
    SHADOW = "shadow", "a shadow trial is running"


REASONS = {reason.value: reason.words for reason in Reason}
