"""Containers: backends start and destroy them, and a Sandbox speaks to the wrapper inside."""
