"""The functions that `import rffi` offers. They join the folders below, and hold no signal processing."""
