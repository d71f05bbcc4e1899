"""Results across the published runs of world tasks."""
