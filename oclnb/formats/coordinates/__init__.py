"""Files of positions and a box."""
