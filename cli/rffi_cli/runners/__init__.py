"""The commands that run a flowgraph or another process until it ends."""
