"""Finding the columns that a `FocusedChain` should spend its time on."""

from collections.abc import Iterable

import numpy as np

from ssvs_pymc.arrays import Bools, Floats
from ssvs_pymc.gaussian.focus import FocusedChain, Scanner, joined, spread

PROMISING = 128  # the expected number of columns in a set that are there for their odds
RANDOM = 64  # and of those that are there by luck
LEAST_CORE_SCORE = 0.0005
SURPRISE = 0.05  # a score outside the core that shows the search has not settled
FEWEST_ROUNDS, MOST_ROUNDS = 3, 14
DRAWS_A_ROUND = 32
WORK_A_ROUND = 4e6


def _chances(scores: Floats, scanner: Scanner) -> Floats:
    """Proportional to the scores, up to 1, and never 0 for a column that is free."""
    free = scanner.rules.free[scanner.rules.term_of_column]
    scores = (
        np.maximum(scores, np.isin(scanner.rules.term_of_column, scanner.rules.prominent)) * free
    )
    ranked = np.sort(scores)[::-1]
    capped = np.arange(min(PROMISING, len(ranked)))
    # With the best k at 1, the others share what is left.
    levels = (np.cumsum(ranked[::-1])[::-1][: len(capped)]) / (PROMISING - capped)
    level = max(levels.min(), LEAST_CORE_SCORE)
    chances = np.maximum(scores / level, RANDOM / len(scores))
    return np.where(chances > 0.4, 1.0, chances) * free


def learn_chances(scanner: Scanner, starts: Iterable[Bools], rng: np.random.Generator) -> Floats:
    """Alternate short runs with scans of all columns, until the scans stop finding new ones."""
    models, scores = list(starts), np.zeros(scanner.width)
    chances, terms = _chances(scores, scanner), scanner.rules.term_of_column
    for number in range(MOST_ROUNDS):
        parts = []
        for gamma in models:
            chain = FocusedChain(scanner, chances, gamma, rng)
            for _ in chain.settle():
                pass
            draws = min(1 + 16 * number, DRAWS_A_ROUND)
            cycles = int(WORK_A_ROUND * number / DRAWS_A_ROUND / chain.cycle_cost) + 1
            parts.append(chain.visits(draws, cycles))
            gamma[terms] = False
            gamma[terms[chain.members]] = True
        visits = joined(parts)
        odds = scanner.odds(visits, rng, with_swaps=True)
        # Odds far above 1 still rank the columns, as they must while strong ones are missing.
        found = spread(visits.members, 1, np.log1p(odds)).mean(axis=0)
        surprise = found[chances < 1].max(initial=0)
        scores = (scores.clip(max=1) * number + 2 * found) / (number + 2)
        chances = _chances(scores, scanner)
        if number + 1 >= FEWEST_ROUNDS and surprise < SURPRISE:
            break
    return chances
