"""The flowgraphs that the commands run, and how they stop."""
