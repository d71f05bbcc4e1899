"""What can be played. Each folder pins, plays, scores and audits its own kind of course."""
