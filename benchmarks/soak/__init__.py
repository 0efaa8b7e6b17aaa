"""The three services on a simulated band, under faults. See docs/results/reliability.md."""
