"""Holdouts and heats: runs of hosted agents that an admin schedules."""
