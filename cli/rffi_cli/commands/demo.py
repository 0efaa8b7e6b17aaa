def command() -> None:
    """Watch a model adapt to a new receiver, all simulated. Needs no hardware and no download."""
    import rffi_blocks  # noqa: F401  (it says at once if GNU Radio is missing)
    from rffi_cli.runners.demo import tour

    tour()
