"""Source-free adaptation exactly as its papers describe it."""
