"""What the processes tell one another, over ZeroMQ."""
