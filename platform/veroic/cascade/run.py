"""A request's whole run. It carries out what `Policy.step` decides, and yields the answer."""

import asyncio
from collections.abc import AsyncGenerator, Coroutine
from contextlib import suppress

from veroic.cascade.bookkeeping import Bookkeeper
from veroic.cascade.call import Call
from veroic.cascade.events import Delta, Done, Event, Started
from veroic.cascade.fallback import Foresight, failure_reason, unanswered
from veroic.cascade.hold import LONG_HOLD_SECONDS, Hold
from veroic.cascade.lease import Lease, purchase
from veroic.cascade.models import Models
from veroic.cascade.recheck import recheck
from veroic.cascade.screen import Screen, is_empty, withheld, withheld_error
from veroic.cascade.turn import Turn
from veroic.config import GatewaySettings
from veroic.control import policy
from veroic.control.policy import Answer, Buy, Continue, Draft, Outlook, Reserve, State
from veroic.control.prefix import expected_length
from veroic.control.reasons import Reason
from veroic.control.tariff import Tokens
from veroic.coordinator.client import CoordinatorClient
from veroic.coordinator.health import failure_kind
from veroic.coordinator.sync_protocol import Entry
from veroic.engines.faults import LIMIT_REACHED, TIMED_OUT
from veroic.engines.protocol import EngineError
from veroic.engines.replies import Completion, Usage
from veroic.signals.paid import is_text, paid_scores
from veroic.signals.prefix import awaits_checks
from veroic.signals.signal_set import SignalSet
from veroic.text.chat import Json, is_structured

STALLED_WAIT_SECONDS = 1.0
"""How long a ready draft waits for the call that finds out whether a stalled model is back."""

_FAILURE_REASONS = {
    "stalling": Reason.ENHANCED_TIMEOUT,
    "rate_limited": Reason.ENHANCED_FULL,
    "refusing": Reason.ENHANCED_REJECTED,
}


class Cascade:
    def __init__(
        self,
        settings: GatewaySettings,
        models: Models,
        coordinator: CoordinatorClient,
        books: Bookkeeper,
    ) -> None:
        self._settings = settings
        self._is_priced = settings.is_priced
        self._models = models
        self._long_hold_seconds = max(settings.max_hold_seconds, LONG_HOLD_SECONDS)
        self._admission = models.admission
        self._foresight = Foresight(settings.breaker, models.watches["default"])
        self._coordinator = coordinator
        self._books = books
        self._signals = SignalSet(settings.signals)
        self._screen = Screen(settings.signals.patterns)
        # Whether a credit pays for a call. In other shadow trials it is only counted.
        self._calls_enhanced = settings.shadow is None or (
            settings.shadow == "default" and settings.record is not None
        )
        self._background: set[asyncio.Task[None]] = set()

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        """Raises an `ApiError` where there is no answer. Closing it stops the models' work."""
        step, state, lease, done = turn.policy.step, turn.state, None, None
        self._books.trail.begin(turn)
        try:
            # 1. Decide, until a model has an answer or neither can.
            action = step(state, self._arrival(turn))
            while not isinstance(action, Answer) or state.is_escalating:
                event: policy.Event
                match action:
                    case Draft(is_held):
                        turn.end_decision()
                        event = await self._draft(turn, is_held)
                    case Continue(reason):
                        turn.end_decision()
                        turn.reason, turn.is_live = reason, True
                        yield Started()
                        async for choices in turn.calls["default"].deltas():
                            yield Delta(choices)
                        event = await self._score(turn)
                    case Buy():
                        event = await self._buy(turn, action)
                    case Reserve(cost):
                        self._earn(turn, state)
                        lease = Lease(turn, self._admission, self._coordinator)
                        event = await self._reserve(lease, cost, state.max_price)
                    case Answer():
                        turn.end_decision()
                        if not (lease and state.is_granted):  # A failover takes no credit.
                            lease = Lease(turn, self._admission, self._coordinator)
                        if not (failure := await self._escalate(turn, lease)):
                            break
                        event = failure
                action = step(state, event)
            assert isinstance(action, Answer)
            turn.end_decision()
            if state.assessment:
                turn.risk = state.assessment.risk
            elif state.is_skipping and turn.foreseen_error:
                turn.has_drafted, turn.draft_error, turn.risk = True, turn.foreseen_error, 1.0

            # 2. Serve a shadow trial, or a route that was not Veroic's to choose.
            if state.is_trial:
                turn.shadow = action
                turn.tenant.counters["shadow_escalations",] += state.is_granted
                if state.is_granted and self._calls_enhanced:
                    assert lease
                    self._escalate_in_shadow(turn, lease)
                elif lease:
                    lease.close()
                action = Answer(self._settings.shadow or "default", Reason.SHADOW)
            elif not (turn.has_drafted or state.is_escalating):
                action = await self._pass_through(turn, action)
            turn.route, turn.reason = action.route, action.reason
            self._earn(turn, state)
            if turn.draft_error and (turn.route == "default" or not turn.has_client):
                raise self._fail(turn)

            # 3. Deliver.
            if turn.has_client:
                call = turn.calls[turn.route]
                if call.completion is None:
                    turn.is_live = True
                    yield Started()
                    async for choices in call.deltas():
                        yield Delta(choices)
                done = self._finish(turn, call, await recheck(turn, self._signals))
                if not turn.is_live:
                    yield Started()
                yield done
            else:
                self._books.count_decision(turn)
                self._books.trail.add(turn)
        except BaseException as error:
            if done is None:
                self._books.trail.add(turn, error=error)
            if (
                isinstance(error, EngineError)
                and not turn.pool
                and self._screen.finds(error.message)
            ):
                raise withheld_error(error) from None
            raise
        finally:
            if lease:
                lease.close()
            while turn.calls:
                turn.calls.popitem()[1].close()

    async def drain(self) -> None:
        if self._background:
            await asyncio.wait(self._background, timeout=self._settings.timeouts.drain_seconds)

    def _arrival(self, turn: Turn) -> policy.Arrived:
        if turn.pool:
            return policy.Arrived(alias=turn.alias)
        if not turn.has_client:  # The large model has answered, and the draft is on trial.
            return policy.Arrived(shadow="default")
        route = self._coordinator.directives.route
        arrived = policy.Arrived(None, route, turn.alias, self._settings.shadow)
        if turn.alias == route == "auto":
            arrived.is_asked = bool(turn.chat.options.escalate)
            turn.foreseen_error = error = self._foresight.foresee(turn)
            if error or arrived.is_asked:
                turn.set_estimate(Tokens.of(turn.chat.body, None))
                arrived.foreseen = failure_reason(error) if error else None
                arrived.cost = turn.estimate
        if turn.is_streamed or turn.draft_tokens:
            arrived.outlook = self._outlook(turn)
        return arrived

    def _outlook(self, turn: Turn) -> Outlook:
        tenant, outlook = turn.tenant, Outlook(turn.tenant.price)
        outlook.money, outlook.money_price = tenant.money, tenant.money_price
        if draft := turn.draft_tokens:
            outlook.money_price = tenant.estimator.money_price(
                tenant.money_price, draft, turn.estimate, tenant.money
            )
        if self._coordinator.directives.route == "default":
            outlook.ban = Reason.FORCED
        elif turn.chat.options.escalate is False:
            outlook.ban = Reason.DECLINED
        elif turn.chat.is_streamed and tenant.settings.live_streaming:
            outlook.ban = Reason.LIVE_STREAMING
        if not self._coordinator.is_connected:
            outlook.shortage, outlook.money_price = Reason.BUDGET_UNAVAILABLE, 0.0
        elif not tenant.has_credit:
            outlook.shortage = Reason.NO_CREDIT
        if self._calls_enhanced:
            outlook.obstacle = self._admission.obstacle(tenant.name)
            is_weighed = turn.draft_tokens is not None
            outlook.is_refused = is_weighed and self._admission.refuses(tenant.name, turn.kind)
        return outlook

    async def _draft(self, turn: Turn, is_held: bool) -> policy.Event:
        """Nothing has been sent yet, so a failure of the server is retried once."""
        turn.has_drafted = True
        while True:
            call = turn.calls.get("default") or self._begin_draft(turn)
            try:
                if not turn.hold:
                    await call.hold()
                elif not is_held:
                    await call.hold(0)
                else:
                    await turn.hold.wait()
                    if not call.completion:
                        return await self._look(turn, call, turn.hold)
            except EngineError as error:
                turn.calls.pop("default").close()
                turn.draft_error, turn.signals = error, None
                if turn.has_retried or error.status < 500 or error.code == TIMED_OUT:
                    break
                turn.has_retried = True
            else:
                return await self._score(turn) if call.completion else policy.Prefix()
        failure = turn.draft_error
        assert failure
        self._foresight.learn(turn, failure)
        turn.risk = 1.0
        turn.set_estimate(Tokens.of(turn.chat.body, None))
        return policy.Failed(self._outlook(turn), failure_reason(failure), turn.estimate)

    def _begin_draft(self, turn: Turn) -> Call:
        call = turn.calls["default"] = self._models.call(turn, "default", is_draft=True)
        turn.draft_error = turn.stopped = turn.hold = None
        if turn.is_streamed and not self._screen:
            has_tests = self._settings.signals.run_tests and turn.chat.options.tests
            is_text = not (has_tests or is_structured(turn.chat.body))
            seconds = self._settings.max_hold_seconds if is_text else self._long_hold_seconds
            turn.hold = Hold(call, seconds, looks=is_text)
        return call

    async def _look(self, turn: Turn, call: Call, hold: Hold) -> policy.Prefix:
        assert call.assembler
        draft = call.assembler.prefix()
        if draft.tool_calls:
            return policy.Prefix()
        turn.decision = turn.begin("decision")
        turn.signals = signals = await self._signals.observe(turn.chat.body, draft)
        length = expected_length(call.assembler.count_tokens())
        decider, tokens = turn.policy.decider, Tokens.of(turn.chat.body, None, None, length)
        evidence = decider.observe_prefix(signals, hold.num_tokens)
        turn.set_estimate(decider.forecast(tokens, evidence, is_prefix=True))
        return policy.Prefix(
            self._outlook(turn),
            evidence,
            turn.estimate,
            is_last=hold.is_over,
            awaits_checks=awaits_checks(signals, self._signals.custom_names),
        )

    def _stop_draft(self, turn: Turn) -> None:
        """Unless a recording is to learn from it, which a failed check leaves no need for."""
        assert turn.signals and turn.draft_tokens
        if self._settings.record and all(turn.signals.checks.values()):
            return
        call = turn.calls.pop("default")
        call.close()
        assert call.assembler
        turn.stopped = call.assembler.prefix()
        usage = Usage(round(turn.draft_tokens.prompt), call.assembler.count_tokens())
        turn.count_tokens("default", usage)
        self._pay_draft(turn, Tokens(usage.prompt_tokens, usage.completion_tokens))

    def _fail(self, turn: Turn) -> EngineError:
        """Neither model answered. What may be a client's mistake is kept out of the recording."""
        if not turn.has_client or turn.state.default_failure is not Reason.DEFAULT_REJECTED:
            self._books.count_decision(turn)
        error = turn.enhanced_error if turn.state.error_of == "enhanced" else turn.draft_error
        assert error
        return unanswered(error, turn.reason)

    async def _score(self, turn: Turn) -> policy.Finished:
        turn.decision = turn.begin("decision")
        chat, completion, tariffs = turn.chat, turn.keep("default"), self._models.tariffs
        draft, tokens = completion.drafts[0], self._cost_draft(turn, completion)
        turn.signals = await self._signals.observe(chat.body, draft, chat.options.tests)
        evidence = turn.policy.decider.observe(turn.signals)
        turn.set_estimate(turn.policy.decider.forecast(tokens, evidence))
        paid_costs = None
        if turn.bundle.paid_signals:
            paid_costs = turn.policy.decider.paid_costs(
                tokens, tariffs["default"], tariffs["verifier"], is_text=is_text(draft)
            )
        return policy.Finished(
            self._outlook(turn),
            evidence,
            cost=turn.estimate,
            paid_costs=paid_costs,
            is_blocked=self._screen.blocks(completion),
        )

    def _cost_draft(self, turn: Turn, completion: Completion) -> Tokens:
        usage = completion.usage
        counts = usage.prompt_tokens, usage.completion_tokens, usage.cached_tokens
        tokens = Tokens.of(turn.chat.body, completion.drafts[0], *counts)
        self._pay_draft(turn, tokens)
        return tokens

    def _pay_draft(self, turn: Turn, tokens: Tokens) -> None:
        cost = self._models.tariffs["default"].cost(tokens)
        turn.draft_cost += cost
        turn.tenant.counters["money", "default"] += cost

    async def _buy(self, turn: Turn, order: Buy) -> policy.Scored:
        async with purchase(turn, self._coordinator, order.cost) as is_granted:
            signals = order.signals if is_granted else ()
            await asyncio.gather(*(self._models.buy(turn, it, order.samples) for it in signals))
        assert turn.signals
        draft = turn.completions["default"].drafts[0]
        turn.bought = paid_scores(draft, samples=turn.samples, verifier=turn.verifier)
        evidence = turn.policy.decider.observe(turn.signals, turn.bought)
        return policy.Scored(self._outlook(turn), evidence)

    def _earn(self, turn: Turn, state: State) -> None:
        if (worth := state.take_demand()) is None:
            return
        tenant = turn.tenant
        tenant.counters["decisions",] += 1
        bill = state.cost
        if draft := turn.draft_tokens:
            bill = tenant.estimator.bill(draft, tenant.spend * tenant.pace, turn.answer_bound)
        tenant.counters["all_large_decided",] += bill
        tenant.refund_allowance.earn()
        self._coordinator.earn(tenant, worth, state.cost, bill)
        self._admission.demand.count_earned(tenant.name, tenant.budget, tenant.spend * bill)
        if state.is_turned_away:
            self._coordinator.enter(tenant, Entry.TURN_AWAY)
            self._admission.demand.count_unmet(tenant.name, state.cost)

    async def _reserve(self, lease: Lease, cost: float, max_price: float) -> policy.Event:
        if refusal := await lease.reserve(cost, max_price):
            lease.close()
            return policy.Refused(refusal)
        return policy.Granted()

    def _call_enhanced(self, turn: Turn, lease: Lease) -> Call:
        call = turn.calls["enhanced"] = self._models.call(turn, "enhanced")
        assert turn.meter
        lease.pay_for(call.start(), turn.meter)
        return call

    async def _escalate(self, turn: Turn, lease: Lease) -> policy.Failed | None:
        if turn.state.is_early and turn.has_draft:
            self._stop_draft(turn)
        if not (reason := await self._await_enhanced(turn, lease)):
            return None
        is_overflow = bool(turn.enhanced_error and turn.enhanced_error.is_context_overflow)
        return policy.Failed(self._outlook(turn), reason, is_overflow=is_overflow)

    async def _await_enhanced(self, turn: Turn, lease: Lease) -> Reason | None:
        """Wait until the large model's answer can be sent, or say why it cannot."""
        has_draft = turn.has_draft
        call = self._call_enhanced(turn, lease)
        is_stalled = has_draft and self._admission.is_stalled
        try:
            async with asyncio.timeout(STALLED_WAIT_SECONDS if is_stalled else None):
                await self._hold(turn, call, self._long_hold_seconds * has_draft)
        except EngineError as error:
            turn.enhanced_error = error
            if error.code == LIMIT_REACHED:
                return Reason.LIMIT_REACHED
            return _FAILURE_REASONS.get(failure_kind(error), Reason.ENHANCED_FAILED)
        except TimeoutError:
            del turn.calls["enhanced"]  # It goes on without the client, to learn how it ends.
            return Reason.ENHANCED_DOWN
        if call.completion and has_draft:
            if is_empty(call.completion):
                turn.count_tokens("enhanced", call.completion.usage)
                return Reason.ENHANCED_EMPTY
            if self._screen.blocks(turn.keep("enhanced")):
                return Reason.ENHANCED_BLOCKED
            if turn.meter and turn.meter.is_cut:
                return Reason.LIMIT_REACHED
        return None

    async def _pass_through(self, turn: Turn, answer: Answer) -> Answer:
        """One model's answer, outside the budget and the belief.

        Past the limit, the small model answers a client that did not itself ask for the large one.
        """
        if answer.route == "enhanced":
            call = self._call_enhanced(turn, Lease(turn, self._admission, self._coordinator))
        else:
            call = turn.calls["default"] = self._models.call(turn, turn.pool or "default")
        try:
            await self._hold(turn, call, 0)
        except EngineError as error:
            if error.code != LIMIT_REACHED or turn.alias == "enhanced" or answer.route == "default":
                raise
            return await self._pass_through(turn, Answer("default", Reason.LIMIT_REACHED))
        return answer

    async def _hold(self, turn: Turn, call: Call, seconds: float) -> None:
        """An answer that the operator's patterns apply to is held to its end."""
        if self._screen and not turn.pool:
            await call.hold()
        else:
            await call.hold(seconds, until_answer=True)

    def _finish(self, turn: Turn, call: Call, findings: Json) -> Done:
        completion, stream = turn.keep(turn.route), call.assembler
        is_shadowed = turn.reason is Reason.SHADOW and not turn.has_drafted
        rest = stream.drain() + stream.endings() if stream else []
        if not turn.pool:
            if turn.route == "default" and not turn.has_drafted:
                turn.set_estimate(self._cost_draft(turn, completion))
            if self._screen.blocks(completion):
                turn.reason, (completion, rest) = Reason.BLOCKED, withheld(completion)
            self._books.count_answer(turn)
        report = turn.report(completion.body.get("model"), is_priced=self._is_priced) | findings
        done = Done(completion, report, rest)
        if is_shadowed:
            self._draft_in_shadow(turn)
        elif turn.state.is_early and "default" not in turn.completions and not turn.stopped:
            self._record_when_drafted(turn)
        elif turn.has_drafted:
            self._books.count_decision(turn)
        self._books.trail.add(turn, report)
        return done

    def _record_when_drafted(self, answered: Turn) -> None:
        call, turn = answered.calls.pop("default"), answered.without_client()
        turn.calls["default"] = call

        async def record() -> None:
            try:
                await call.hold()
                turn.set_estimate(self._cost_draft(turn, turn.keep("default")))
            except EngineError as error:
                turn.draft_error = error
            self._books.count_decision(turn)

        self._in_background(record())

    def _draft_in_shadow(self, answered: Turn) -> None:
        turn = answered.without_client()

        async def decide() -> None:
            with suppress(EngineError):
                async for _ in self.run(turn):
                    pass

        if len(self._background) < self._settings.limits.max_open_requests:
            self._in_background(decide())
        else:
            turn.draft_error = EngineError("too many drafts are open")
            self._books.count_decision(turn)

    def _escalate_in_shadow(self, turn: Turn, lease: Lease) -> None:
        """For the recording, which waits for this call."""
        unseen = turn.without_client()
        call = self._call_enhanced(unseen, lease)

        async def record() -> None:
            try:
                await call.hold()
                unseen.keep("enhanced")
            except EngineError:
                unseen.state.propensity = 0
            unseen.reason = Reason.SHADOW
            self._books.count_decision(unseen)
            self._books.trail.add(unseen)

        self._in_background(record())

    def _in_background(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)
