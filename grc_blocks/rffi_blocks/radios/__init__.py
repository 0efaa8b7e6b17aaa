"""The source blocks of real radios."""
