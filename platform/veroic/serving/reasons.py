"""Every reason that an answer can give for its route, in words."""

REASONS = {
    "accepted": "escalating was worth less than the budget's price",
    "risky": "escalating was worth the budget's price",
    "explore": "picked at random, so that the recordings cover every kind of request",
    "default_overflow": "the prompt is too long for the small model",
    "default_failed": "the small model failed",
    "no_credit": "the budget had no credit left",
    "declined": "the request declined escalation",
    "live_streaming": "this tenant streams its drafts live",
    "held_too_long": "the draft ran past max_hold_seconds",
    "budget_unavailable": "the Budget actor was away",
    "enhanced_cold": "the enhanced pool had no replica",
    "enhanced_full": "the enhanced pool was full",
    "enhanced_down": "the circuit breaker was open",
    "enhanced_rejected": "the large model refused the request",
    "enhanced_timeout": "the large model timed out",
    "enhanced_failed": "the large model failed",
    "forced": "the operator has forced this route",
    "passthrough": "the model name is an alias of this pool",
    "shadow": "a shadow trial is running",
}
