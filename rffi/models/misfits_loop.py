"""`pair_misfits` in a compiled loop, which is far faster for a single burst as well as for many."""

from numba.extending import overload

from rffi.dsp.arrays import Floats, Indices
from rffi.dsp.compiled import inner, kernel
from rffi.models.misfits import choose, damping, nearest_mode, pair_misfits

for function in (pair_misfits, damping, nearest_mode):
    inner(function)


@overload(choose)
def _choose(condition, chosen, other):  # type: ignore[no-untyped-def]
    """numba's own `where` would allocate."""
    return lambda condition, chosen, other: chosen if condition else other


@kernel
def fill_misfits(
    features: Floats,
    modes: Floats,
    classes: Indices,
    warmth: Floats,
    overdrive: Floats,
    quantities: Indices,
    usual: Floats,
    out: Floats,
) -> None:
    """`out` is [2, *classes.shape], or [4, *classes.shape] to have the logs too."""
    for i in range(len(features)):
        for k in range(classes.shape[1]):
            own = modes[classes[i, k]]
            parts = pair_misfits(features[i], own, warmth[i, k], overdrive[i, k], quantities, usual, len(out) > 2)
            for part in range(len(out)):
                out[part, i, k] = parts[part]
