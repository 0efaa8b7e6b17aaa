"""Finding the transmitters in recordings that have neither labels nor a decoder."""
