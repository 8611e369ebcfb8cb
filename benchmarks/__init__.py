"""Times smlab beside its peers. Each module with a `report` function is one benchmark."""
