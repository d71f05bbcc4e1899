"""Hosted agents: taking them in, building them, and running them beside their runs."""
