def command() -> None:
    """Take a tour with simulated radios. Needs no hardware and no download."""
    from rffi_cli.tour import tour

    tour()
