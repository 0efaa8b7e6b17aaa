"""What halving and doubling each constant of a round does. The CSCNet step is left out, for speed."""

from contextlib import ExitStack
from importlib import import_module
from unittest.mock import patch

import numpy as np

from pairs import SCORES, chosen_pairs, pair_options, score
from rffi_adaptation.auto import refinement
from rffi_adaptation.auto.round import adapt

_MODULES = "clustering", "matching", "assignment", "waiting", "refit", "gate", "round"
_NOT_SETTINGS = {"NO_GROUP", "STRANGER", "UNSURE", "FREE", "DIRECTIONS", "MAX_CARRIERS", "KEPT_FRAMES"}


def main() -> None:
    pairs = chosen_pairs(pair_options(__doc__).parse_args())
    cases = [(pair, pair.hear(counts, 2).cuts) for pair in pairs for counts in ([40] * 6, [60, 0, 40, 0, 20, 0])]
    modules = [import_module(f"rffi_adaptation.auto.{name}") for name in _MODULES]
    refinement.MIN_BURSTS = 10**9

    def mean() -> np.ndarray:
        return np.mean([score(adapt(pair.base, raw).model or pair.base, pair.test) for pair, raw in cases], axis=0)

    print(SCORES, (usual := mean()).round(1))
    constants = {name: value for module in modules for name, value in vars(module).items() if name.isupper()}
    for name, value in constants.items():
        if isinstance(value, int | float) and name not in _NOT_SETTINGS:
            changes = []
            for factor in (0.5, 2):
                patches = [patch.object(m, name, type(value)(factor * value)) for m in modules if hasattr(m, name)]
                with ExitStack() as stack, np.errstate(all="ignore"):
                    for each in patches:
                        stack.enter_context(each)
                    changes.append((mean() - usual).round(1))
            print(name, value, *changes, flush=True)


if __name__ == "__main__":
    main()
