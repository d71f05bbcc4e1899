"""A run's life: opened, played, ended, re-graded and published."""
