"""Agents made of components that perceive, estimate, control and communicate, after SymAware's `symaware.base`.

They run by themselves under an `AgentCoordinator`, or on a board: `board.add(environment)`.
"""

from smlab.components.agent import Agent
from smlab.components.communication import DirectReceiver, DirectSender, Flooding, Gossip
from smlab.components.component import Component
from smlab.components.coordinator import AgentCoordinator
from smlab.components.data import (
    AwarenessVector,
    Identifier,
    InfoMessage,
    KnowledgeDatabase,
    Message,
    MultiAgentAwarenessVector,
    MultiAgentKnowledgeDatabase,
    StateObservation,
    TimeSeries,
)
from smlab.components.entities import DynamicalModel, Entity
from smlab.components.environment import Environment
from smlab.components.hosting import install
from smlab.components.locks import (
    AsyncLoopLock,
    ConditionAsyncLoopLock,
    DefaultAsyncLoopLock,
    EventAsyncLoopLock,
    TimeIntervalAsyncLoopLock,
)
from smlab.components.planar import PlanarModel, SingleIntegrator, Unicycle
from smlab.components.plane import Plane, RangePerception
from smlab.components.roles import (
    CommunicationReceiver,
    CommunicationSender,
    Controller,
    DefaultCommunicationReceiver,
    DefaultCommunicationSender,
    DefaultController,
    DefaultPerceptionSystem,
    DefaultRiskEstimator,
    DefaultUncertaintyEstimator,
    Letter,
    PerceptionSystem,
    RiskComponent,
    RiskEstimator,
    UncertaintyEstimator,
)
from smlab.components.tracks import paths

__all__ = [
    "Agent",
    "AgentCoordinator",
    "AsyncLoopLock",
    "AwarenessVector",
    "CommunicationReceiver",
    "CommunicationSender",
    "Component",
    "ConditionAsyncLoopLock",
    "Controller",
    "DefaultAsyncLoopLock",
    "DefaultCommunicationReceiver",
    "DefaultCommunicationSender",
    "DefaultController",
    "DefaultPerceptionSystem",
    "DefaultRiskEstimator",
    "DefaultUncertaintyEstimator",
    "DirectReceiver",
    "DirectSender",
    "DynamicalModel",
    "Entity",
    "Environment",
    "EventAsyncLoopLock",
    "Flooding",
    "Gossip",
    "Identifier",
    "InfoMessage",
    "KnowledgeDatabase",
    "Letter",
    "Message",
    "MultiAgentAwarenessVector",
    "MultiAgentKnowledgeDatabase",
    "PerceptionSystem",
    "PlanarModel",
    "Plane",
    "RangePerception",
    "RiskComponent",
    "RiskEstimator",
    "SingleIntegrator",
    "StateObservation",
    "TimeIntervalAsyncLoopLock",
    "TimeSeries",
    "UncertaintyEstimator",
    "Unicycle",
    "install",
    "paths",
]
