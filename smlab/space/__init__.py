"""Pheromones in space: fields, trails on graphs, compiled swarms and Ant System, on a board's clock and log.

Numba loads on first use.
"""

from smlab.space.fields import Field, add_field, field
from smlab.space.functions import RuleError
from smlab.space.graphs import GraphTrails, add_graph, graph
from smlab.space.past import NotRecorded
from smlab.space.swarms import Swarm, SwarmAgents, swarm
from smlab.space.tours import AntSystem, Solution, ant_system

__all__ = [
    "AntSystem",
    "Field",
    "GraphTrails",
    "NotRecorded",
    "RuleError",
    "Solution",
    "Swarm",
    "SwarmAgents",
    "add_field",
    "add_graph",
    "ant_system",
    "field",
    "graph",
    "swarm",
]
