"""The built-in world: a small seeded game that saves to the tables that the judge reads."""
