"""What follows the end of a run: its audit, rulings, signed record and bundle."""
