"""Adaptation between simulated receivers: against published CSCNet, step by step, and under hostile traffic."""

import argparse
import time
from collections import Counter, defaultdict

import numpy as np
import torch

from pairs import EMITTERS, TRAFFIC, Pair, score
from rffi.models.file import Model
from rffi_adaptation.adapter.buffer import Buffer
from rffi_adaptation.auto.round import STEPS, adapt
from rffi_adaptation.networks.registry import build_network
from rffi_adaptation.published import cscnet
from rffi_adaptation.published.methods import adapt_as_published
from rffi_adaptation.training.examples import Examples
from rffi_cli.terminal.output import print_table


def ablation(pair: Pair, base: Model) -> tuple[dict[str, np.ndarray], bool]:
    """The score after each step on even traffic, and whether CSCNet passed the gate."""
    heard, paper = pair.hear(TRAFFIC["even"], 2), pair.trained("paper")
    models = {
        "paper recipe, not adapted": paper,
        "paper recipe, published CSCNet": adapt_as_published(paper, heard, cscnet.Settings()),
        "default recipe without augmentation": pair.trained(augment=False),
        "+ augmentation": base,
    }
    result, latest = adapt(base, heard.cuts), base
    for step in STEPS:
        latest = models[f"+ {step}"] = result.passed.get(step, latest) if result.model else base
    return {name: score(model, pair.test) for name, model in models.items()}, "cscnet" in result.round.steps


def harm(pair: Pair, base: Model) -> dict[str, tuple[float, str]]:
    """For each kind of traffic, the points of accuracy gained, and the verdict."""
    cases = {name: (pair.hear(counts, 2), pair.test) for name, counts in TRAFFIC.items()}
    cases["same receiver"] = pair.hear(TRAFFIC["even"], 2, target=False), pair.hear(TRAFFIC["even"], 1, target=False)
    gains = {}
    for name, (heard, test) in cases.items():
        result = adapt(base, heard.cuts)
        gains[name] = score(result.model or base, test)[0] - score(base, test)[0], result.round.verdict
    return gains


def changing_traffic(pair: Pair, base: Model, rounds: int) -> list[float]:
    """Points gained after each round. Random emitters and strangers fill a buffer that remembers three rounds."""
    rng, buffer, serving, gains = np.random.default_rng(pair.seed), Buffer(base, 1000, 2.5), base, []
    for number in range(rounds):
        counts = rng.choice([0, 10, 60, 300], EMITTERS + 4, p=[0.6, 0.15, 0.15, 0.1])
        buffer.add(pair.hear(counts.tolist(), 10 + number).cuts, number)
        buffer.expire(number)
        serving = adapt(base, buffer.contents()[0], serving=serving, seed=number).model or serving
        gains.append(score(serving, pair.test)[0] - score(base, pair.test)[0])
    return gains


def cost(pair: Pair, base: Model) -> None:
    heard = pair.hear([334] * EMITTERS, 3)
    ours = adapt(base, heard.cuts).round
    examples = Examples(heard.cuts, heard.profile, heard.tuning.rate_hz, torch.device("cpu"))
    network, started = build_network("resnet18", EMITTERS, 256), time.process_time()
    cscnet.adapt(network, examples, cscnet.Settings(epochs=2), np.random.default_rng(0))
    theirs_s = (time.process_time() - started) * cscnet.Settings().epochs / 2
    print(f"\nCPU time on {len(heard):,} bursts: {ours.cpu_s} s for a round ({', '.join(ours.steps)}); ", end="")
    print(f"{theirs_s:.0f} s for CSCNet on ResNet18-1D (from 2 epochs); ratio {theirs_s / ours.cpu_s:.0f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=4000)
    parser.add_argument("--pairs", type=int, default=12)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    pairs = [Pair(arguments.first_seed + index) for index in range(arguments.pairs)]
    bases, scores, gains, passes = [], defaultdict(list), defaultdict(list), 0
    for pair in pairs:
        bases.append(pair.trained())
        steps, passed = ablation(pair, bases[-1])
        passes += passed
        for name, values in steps.items():
            scores[name].append(values)
        for name, outcome in harm(pair, bases[-1]).items():
            gains[name].append(outcome)
        summary = " ".join(f"{values[0]:.1f}" for values in steps.values())
        print(f"Pair {pair.seed}, {pair.profile}: {summary}", *(f"{g[-1][0]:+.1f}" for g in gains.values()), flush=True)

    profiles = np.array([pair.profile for pair in pairs])
    rows = [
        (
            name,
            *(f"{100 - np.array(values)[profiles == profile, 0].mean():.2f}" for profile in sorted(set(profiles))),
            f"{100 - np.mean(values, axis=0)[0]:.2f}",
            *(f"{value:.1f}" for value in np.mean(values, axis=0)[1:]),
        )
        for name, values in scores.items()
    ]
    print_table(["%", *(f"error, {p}" for p in sorted(set(profiles))), "error", "accepted", "strangers rejected"], rows)
    print(f"The CSCNet step passed the gate on {passes} of {len(pairs)} pairs.\n")
    rows = [
        (name, f"{np.mean([g for g, _ in runs]):+.1f}", f"{min(runs)[0]:+.1f}", dict(Counter(v for _, v in runs)))
        for name, runs in gains.items()
    ]
    print_table(["traffic", "mean gain", "least gain", "verdicts"], rows)
    for pair, base in list(zip(pairs, bases, strict=True))[:2]:
        run = changing_traffic(pair, base, 50)
        print(f"Pair {pair.seed}, 50 rounds of changing traffic: least gain {min(run):+.1f}, last {run[-1]:+.1f}.")
    cost(pairs[0], bases[0])


if __name__ == "__main__":
    main()
