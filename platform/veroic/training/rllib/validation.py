"""Choose among checkpoints by what they earn on held-out rows, under the served caps."""

from dataclasses import replace

import numpy as np

from veroic.control.bundle import Bundle
from veroic.control.decider import Decider
from veroic.control.network import Array
from veroic.control.observation import HEADS, Evidence, ObservationModel
from veroic.control.replay import Observed, Replay
from veroic.control.tariff import LARGE
from veroic.training.rllib.environment import Rows
from veroic.training.rllib.multiplier import Caps

BURST = 10


def earnings(checkpoint: Bundle, rows: Rows, caps: Caps, cost_ratio: float) -> Array:
    """Each row's reward, in a run that starts with no credit."""
    decider = Decider(checkpoint)
    ledger = decider.new_ledger(budget=caps.budget, spend=caps.spend, burst=BURST, credits=0)
    replay = Replay(ledger, LARGE.scaled(1 / cost_ratio))
    escalated = [replay.step(_as_seen_by(decider, row)).escalated for row in rows.observed]
    return np.where(escalated, rows.rewards, 0.0)


def beats(challenger: Array, holder: Array) -> bool:
    """By more than a standard error of the paired difference, so that noise does not choose."""
    difference = challenger - holder
    return bool(difference.mean() > difference.std() / np.sqrt(len(difference)))


def _as_seen_by(decider: Decider, row: Observed) -> Observed:
    old, new = row.decider.bundle, decider.bundle
    assert old.free and new.free
    paid = row.paid
    if paid and old.paid and new.paid:
        paid = _moved(paid, old.paid.model, new.paid.model)
    return replace(row, decider=decider, free=_moved(row.free, old.free, new.free), paid=paid)


def _moved(evidence: Evidence, old: ObservationModel, new: ObservationModel) -> Evidence:
    """Out-of-fold evidence, with what joint training has added to the weights."""
    if new is old:
        return evidence
    shift = (new.linear(evidence.inputs) - old.linear(evidence.inputs)).item(HEADS.index("wrong"))
    return replace(evidence, log_odds=evidence.log_odds + shift)
