"""The burst detectors."""
