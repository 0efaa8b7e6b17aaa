"""Reading the manifests of earlier formats."""

from typing import Any


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """A manifest of format 1, as JSON decodes it, in format 2. It decides as it did, and keeps its id.

    Format 1 granted all carriers one least drift, and knew no more of signalling than a range of duty.
    """
    try:
        old = dict(manifest["statistics"])
        drift_hz, duties = old.pop("drift_hz"), zip(old.pop("least_duties"), old.pop("most_duties"), strict=True)
        if not drift_hz > 0 or old.pop("rate_hz") != manifest["tuning"]["rate_hz"]:
            raise ValueError("the sample rate or the drift does not match the statistics")
        added = {
            "carriers_hz": [[[0, max(sigma_hz, drift_hz)]] for sigma_hz in old["offset_sigmas_hz"]],
            "clipped": [1] * len(old["offsets_hz"]),  # not known, so none is more than usual
            "duties": [list(pair) for pair in duties],
        }
    except (KeyError, TypeError) as error:
        raise ValueError(f"its statistics are not those of format 1: {error}") from error
    return manifest | {"format": 2, "statistics": old | added}
