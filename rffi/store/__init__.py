"""The versions of a receiver's model, on disk."""
