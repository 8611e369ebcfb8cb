"""Live widgets, static pictures and rich reprs."""
