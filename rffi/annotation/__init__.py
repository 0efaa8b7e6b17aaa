"""Decisions laid over the recording that they came from."""
