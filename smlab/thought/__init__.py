"""Thought processes: conversations of thinkers that pass wisdom along, and the language models that they ask."""

from smlab.thought.assembly import load_process, make_facilitators
from smlab.thought.conversations import Conversation
from smlab.thought.endpoints import OpenAIModel
from smlab.thought.errors import ConfigError, ModelError, ThinkerError, ThoughtError, ValidationError
from smlab.thought.ini import Config, parse_config, read_config
from smlab.thought.keys import Secret
from smlab.thought.models import Model, Reply, ScriptedModel
from smlab.thought.panel import Panel
from smlab.thought.posts import turns
from smlab.thought.process import ThoughtAgent, ThoughtProcess, find_the_answer
from smlab.thought.prompts import PromptLibrary
from smlab.thought.thinkers import Thinker
from smlab.thought.turn import Turn
from smlab.thought.xlog import XLog

__all__ = [
    "Config",
    "ConfigError",
    "Conversation",
    "Model",
    "ModelError",
    "OpenAIModel",
    "Panel",
    "PromptLibrary",
    "Reply",
    "ScriptedModel",
    "Secret",
    "Thinker",
    "ThinkerError",
    "ThoughtAgent",
    "ThoughtError",
    "ThoughtProcess",
    "Turn",
    "ValidationError",
    "XLog",
    "find_the_answer",
    "load_process",
    "make_facilitators",
    "parse_config",
    "read_config",
    "turns",
]
