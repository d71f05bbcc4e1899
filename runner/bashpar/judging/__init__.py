"""Runs a season's pinned code in warm sandboxes, giving entrants fair turns."""
