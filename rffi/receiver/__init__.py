"""The life cycle of a running receiver: its start and stop, its health, and who follows it."""
