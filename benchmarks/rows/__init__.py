"""One module for each speed target. Its `measure` prints the details and yields the figures."""
