"""The six roles, in the order that a step runs them, and a default for each."""

from __future__ import annotations

from abc import abstractmethod
from collections import deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from smlab.components.component import Component
from smlab.components.data import Array, AwarenessVector, Identifier, Message, StateObservation, TimeSeries
from smlab.components.environment import Environment
from smlab.components.locks import AsyncLoopLock


class PerceptionSystem(Component):
    """`_compute` gives `{id: StateObservation}`, whose states go into the awareness database."""

    step_order = 10
    _last_sighted: Collection[Identifier] = ()  # at the last pass

    def __init__(
        self, agent_id: Identifier, environment: Environment, async_loop_lock: AsyncLoopLock | None = None
    ) -> None:
        super().__init__(agent_id, async_loop_lock)
        if not isinstance(environment, Environment):
            raise TypeError(f"{type(self).__name__} needs an Environment to perceive, not {environment!r}")
        self._env = environment

    def _update(self, value: Mapping[Identifier, StateObservation]) -> None:
        database = self._agent.awareness_database
        try:
            for agent_id, observation in value.items():
                state = observation.state
                if agent_id not in database:
                    database[agent_id] = AwarenessVector(agent_id, state)
                elif (vector := database[agent_id])._state.size == state.size:  # the setter, unrolled
                    vector._state = state
                else:
                    vector.state = state
        except AttributeError as error:
            raise TypeError(f"_compute must give {{id: StateObservation(id, array)}}; {error}") from None
        self._last_sighted = value

    def _log_pass(self) -> None:
        if (host := self._agent.host) is not None:
            host.log_perception(self, self._last_sighted)


@dataclass(frozen=True)
class Letter(Message):
    """A message that carries any payload. From an agent outside the world, `sender_id` is its name."""

    payload: Any


class CommunicationReceiver(Component):
    """Write `_decode_message(messages)` and `_update(value)`. The default channel is the board's mail."""

    step_order = 20

    def _compute(self) -> Any:
        return self._decode_message(self._receive_communication_from_channel())

    async def _async_compute(self) -> Any:
        if type(self)._compute is not CommunicationReceiver._compute:
            return self._compute()
        return self._decode_message(await self._async_receive_communication_from_channel())

    def _receive_communication_from_channel(self) -> Iterable[Any]:
        return [
            payload if isinstance(payload, Message) else Letter(sender, self._agent_id, payload)  # type: ignore[arg-type]
            for sender, payload in self._agent.link.collect(self._takes_from_mail)
        ]

    async def _async_receive_communication_from_channel(self) -> Iterable[Any]:
        return self._receive_communication_from_channel()

    def _takes_from_mail(self, payload: object) -> bool:
        """Whether to take this from the default channel, or leave it for another receiver."""
        return not hasattr(payload, "protocol_name")

    def _decode_message(self, messages: Any) -> Any:
        return messages


class RiskEstimator(Component):
    """`_compute` gives a `TimeSeries`, which becomes the agent's own `risk`."""

    step_order = 30

    def _update(self, value: TimeSeries) -> None:
        self._agent.self_awareness.risk = value


RiskComponent = RiskEstimator


class UncertaintyEstimator(Component):
    """`_compute` gives a `TimeSeries`, which becomes the agent's own `uncertainty`."""

    step_order = 40

    def _update(self, value: TimeSeries) -> None:
        self._agent.self_awareness.uncertainty = value


class Controller(Component):
    """`_compute` gives the model's control input and a `TimeSeries`, which becomes the agent's own `intent`."""

    step_order = 60

    @abstractmethod
    def _compute(self) -> tuple[Array, TimeSeries]: ...

    def _update(self, value: tuple[Array, TimeSeries]) -> None:
        if not isinstance(value, tuple | list) or len(value) != 2:
            raise TypeError(f"_compute must give (control input, TimeSeries), not {value!r}")
        self._agent.model.control_input, self._agent.self_awareness.intent = value

    def _log_pass(self) -> None:
        if (host := self._agent.host) is not None:
            host.log_control(self)


class CommunicationSender(Component):
    """Each pass sends what `enqueue_messages` has queued, in order. The default channel is the board's mail."""

    step_order = 70

    def __init__(
        self, agent_id: Identifier, async_loop_lock: AsyncLoopLock | None = None, send_to_self: bool = False
    ) -> None:
        super().__init__(agent_id, async_loop_lock)
        self._send_to_self = send_to_self
        self._message_queue: deque[Message] = deque()

    def enqueue_messages(self, *messages: Message) -> None:
        """Those addressed to the agent itself are dropped, unless it was made with `send_to_self=True`."""
        for message in messages:
            if not isinstance(message, Message):
                raise TypeError(f"enqueue_messages takes instances of Message, not {message!r}")
        self._message_queue += (m for m in messages if self._send_to_self or m.receiver_id != self._agent_id)

    def _compute(self) -> list[Message]:
        sent = []
        for _ in range(len(self._message_queue)):
            sent.append(message := self._message_queue.popleft())
            self._send_communication_through_channel(message)
        return sent

    async def _async_compute(self) -> list[Message]:
        if type(self)._compute is not CommunicationSender._compute:
            return self._compute()
        sent = []
        for _ in range(len(self._message_queue)):
            sent.append(message := self._message_queue.popleft())
            await self._async_send_communication_through_channel(message)
        return sent

    def _send_communication_through_channel(self, message: Message) -> None:
        self._agent.link.transmit(message.receiver_id, message)

    async def _async_send_communication_through_channel(self, message: Message) -> None:
        self._send_communication_through_channel(message)

    def _update(self, value: list[Message]) -> None:
        pass


class DefaultPerceptionSystem(PerceptionSystem):
    """Sees every agent."""

    def _compute(self) -> dict[Identifier, StateObservation]:
        return self._env.observe_agents()


class DefaultCommunicationReceiver(CommunicationReceiver):
    """Hears nothing."""

    def _receive_communication_from_channel(self) -> Iterable[Any]:
        return ()

    def _update(self, value: object) -> None:
        pass


class DefaultRiskEstimator(RiskEstimator):
    """Leaves the risk as it is."""

    def _compute(self) -> Any:
        return self._agent.self_awareness.risk


class DefaultUncertaintyEstimator(UncertaintyEstimator):
    """Leaves the uncertainty as it is."""

    def _compute(self) -> Any:
        return self._agent.self_awareness.uncertainty


class DefaultController(Controller):
    """Outputs zeros."""

    def _compute(self) -> tuple[Array, TimeSeries]:
        return np.zeros(self._agent.model.control_input_shape), TimeSeries()


class DefaultCommunicationSender(CommunicationSender):
    """Empties its queue into nowhere."""

    def _send_communication_through_channel(self, message: Message) -> None:
        pass
