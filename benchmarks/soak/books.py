"""One tenant's calls and money as the models count them, trusting no ledger."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from benchmarks.fault_bills import BURST, FREE_BURST, LARGE
from veroic.control.tariff import Tokens


@dataclass
class Books:
    budget: float
    spend: float
    drafts: int = 0
    all_large: float = 0.0
    """What the large model would have billed for the drafts' requests."""
    escalations: int = 0
    escalated_money: float = 0.0
    alias_calls: int = 0
    money: float = 0.0
    most_calls_over: float = 0.0
    most_money_over: float = 0.0
    open_answers: float = 0.0
    most_open_answers: float = 0.0
    """The money for answers in flight, which is more than their excess over any estimate."""

    def count_draft(self, large_call: Tokens) -> None:
        self.drafts += 1
        self.all_large += LARGE.cost(large_call)

    @contextmanager
    def call(self, tokens: Tokens, *, is_alias: bool) -> Iterator[None]:
        """It is billed in full as it arrives, whoever hangs up."""
        cost, answer = LARGE.cost(tokens), 0.0
        self.money += cost
        if is_alias:
            self.alias_calls += 1
        else:
            self.escalations += 1
            self.escalated_money += cost
            answer = LARGE.cost(Tokens(answer=tokens.answer))
        self.open_answers += answer
        self.most_open_answers = max(self.most_open_answers, self.open_answers)
        calls_over = self.escalations - self.budget * self.drafts
        self.most_calls_over = max(self.most_calls_over, calls_over)
        money_over = self.escalated_money - self.spend * self.all_large
        self.most_money_over = max(self.most_money_over, money_over)
        try:
            yield
        finally:
            self.open_answers -= answer

    def caps(self, num_kills: int) -> dict[str, dict[str, float]]:
        """For each, the totals, and the most by which it was passed at any time."""
        return {
            "budget": {
                "used": self.escalations,
                "cap": self.budget * self.drafts,
                "most_over": self.most_calls_over,
                "slack": BURST,
            },
            "spend": {
                "used": self.escalated_money,
                "cap": self.spend * self.all_large,
                "most_over": self.most_money_over,
                "slack": FREE_BURST + (1 + num_kills) * self.most_open_answers,
            },
        }
