"""Evals: many practice runs, through the queue that holdouts and heats use."""
