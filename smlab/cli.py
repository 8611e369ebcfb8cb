"""The `smlab` command."""
