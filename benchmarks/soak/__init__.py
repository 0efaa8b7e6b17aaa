"""The three services on a simulated band, under faults. See docs/reliability.md."""
