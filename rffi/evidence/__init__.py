"""Saving the IQ behind chosen decisions. See docs/tasks/evidence.md."""
