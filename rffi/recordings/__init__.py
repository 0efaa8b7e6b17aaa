"""IQ recordings on disk: finding, reading and writing them."""
