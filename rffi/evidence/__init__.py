"""Saving the IQ behind chosen decisions. See docs/evidence.md."""
