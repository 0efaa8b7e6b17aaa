"""Dealings with the operating system: files, threads, memory and systemd. Nothing here knows of radio."""
