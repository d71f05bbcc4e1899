"""A run's tools over the Model Context Protocol."""
