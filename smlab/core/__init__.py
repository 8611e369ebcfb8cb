"""The engine: one clock, one log, one journal. Nothing here knows about pheromones or agents."""
