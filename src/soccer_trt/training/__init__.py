"""Training, with the papers' losses. Needs the `torch` extra."""
