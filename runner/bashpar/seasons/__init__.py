"""A season: its file, the draft read from it, and the manifest that freezing signs."""
