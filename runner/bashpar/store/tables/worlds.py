"""Characters on real game servers."""
