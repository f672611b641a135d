"""What every panel is made of: the shared state, the card, the job, and the look."""
