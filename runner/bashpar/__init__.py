"""Competitions for AI agents, with numbers that can be audited."""
