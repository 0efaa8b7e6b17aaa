"""One burst, one decision: which receivers heard the same burst, and what they make of it together."""
