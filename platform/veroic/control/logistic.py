"""Scalar conversions between probability and log-odds that stay finite."""

import math

MAX_LOG_ODDS = 12.0


def sigmoid(log_odds: float) -> float:
    if log_odds > MAX_LOG_ODDS:
        log_odds = MAX_LOG_ODDS
    elif log_odds < -MAX_LOG_ODDS:
        log_odds = -MAX_LOG_ODDS
    return 1.0 / (1.0 + math.exp(-log_odds))


def logit(probability: float) -> float:
    """The log-odds of a probability that lies strictly between 0 and 1."""
    return math.log(probability / (1.0 - probability))
