"""Tasks in Harbor's format: reading them, proving them, playing and grading them."""
