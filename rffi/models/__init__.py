"""Model files, and the path from raw cuts to scores."""
