"""Agents: the built-in one, hosted ones, and the gateway that meters their models."""
