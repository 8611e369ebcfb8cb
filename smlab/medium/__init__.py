"""What agents coordinate through: pheromones, scents, traces, claims, results and mail."""
