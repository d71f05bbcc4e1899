"""World tasks: the judge, and the built-in world."""
