"""Data sets: files of ready-cut examples, as researchers publish them."""
