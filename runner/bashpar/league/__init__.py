"""Entrants, seasons, the book of runs, and boards."""
