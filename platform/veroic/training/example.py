"""One recorded draft as training sees it."""

from dataclasses import dataclass

from veroic.control.replay import Metered
from veroic.data.labels import Label
from veroic.data.recording import Attempt
from veroic.signals.types import Purchases, Signals


@dataclass(slots=True, frozen=True)
class Example:
    id: str
    task: str | None
    """For reports. It is never a feature."""
    signals: Signals
    paid: Purchases
    label: Label
    weight: float
    """Of the draft's label: how many drafts it stands for."""
    enhanced_weight: float
    """Of the enhanced answer's label: the clipped inverse of the chance of having one."""
    group: int
    """Equal for equal prompts, which a split keeps on one side."""
    stream: tuple[str | None, str | None]
    time: float | None
    default: Attempt
    enhanced: Attempt | None
    """The attempts' models and token counts. Their texts are blank."""
    label_chance: float = 1.0
    """The chance that the draft had of a label, by an enhanced answer or by feedback."""
    was_returned: bool = False
    """Whether a client got the draft, and so could rate it."""
    is_self_selected: bool = False
    """Whether someone chose to label this draft, perhaps for being wrong."""
    tokens: Metered | None = None
    prefixes: dict[int, Signals] | None = None
    """By length, the signals of the draft cut there. None where it was not among those cut."""
