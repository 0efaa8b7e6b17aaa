"""Preamble."""
