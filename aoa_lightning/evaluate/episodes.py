"""N-way K-shot episodes: scoring an embedding on them, and dealing a stream of them."""

from collections.abc import Sequence

import numpy as np

from aoa_lightning.errors import InputError

QUERIES = 10


def episodic_accuracy(
    z: np.ndarray,
    y: np.ndarray,
    support: np.ndarray,
    query: np.ndarray,
    pools: Sequence[np.ndarray],
    shape: tuple[int, int],
    episodes: int,
    seed: int,
) -> float:
    """Mean accuracy of the nearest prototype over random episodes.

    Args:
        z: Embeddings [n, width], with labels ``y`` [n].
        support: The rows that supports are drawn from.
        query: The rows that up to `QUERIES` queries a class are drawn from. Where the two overlap,
            an episode never uses a row as both.
        pools: Sets of labels. The episodes take their classes from each in turn.
        shape: Ways and shots. A pool with fewer labels gives all that it has.
    """
    rng, (ways, shots) = np.random.default_rng(seed), shape
    rows = {c: (support[y[support] == c], query[y[query] == c]) for c in np.concatenate(pools)}
    total = 0.0
    for episode in range(episodes):
        classes = rng.permutation(pools[episode % len(pools)])[:ways]
        picks = [_pick(*rows[c], shots, rng) for c in classes]
        prototypes = np.stack([z[shown].mean(0) for shown, _ in picks])
        for way, (_, asked) in enumerate(picks):
            nearest = np.square(z[asked, None] - prototypes).sum(2).argmin(1)
            total += np.mean(nearest == way) / len(classes)
    return float(total / episodes)


def most_shots(y: np.ndarray, support: np.ndarray, query: np.ndarray) -> int:
    """The largest K that leaves every class a query."""
    fewest = np.bincount(y[support], minlength=y.max() + 1).min()
    return int(fewest) - bool(np.isin(query, support).all())


def deal_episodes(y: np.ndarray, ways: int, size: int, seed: int) -> np.ndarray:
    """Row indices [episodes, ways, size] that use no row twice, until too few classes are left."""
    rng = np.random.default_rng(seed)
    decks = [rng.permutation(np.flatnonzero(y == c)) for c in np.unique(y)]
    hands = [list(deck[: len(deck) // size * size].reshape(-1, size)) for deck in decks]
    episodes = []
    while len(ready := [hand for hand in hands if hand]) >= ways:
        episodes.append([ready[i].pop() for i in rng.permutation(len(ready))[:ways]])
    return np.array(episodes, int).reshape(-1, ways, size)


def _pick(
    support: np.ndarray, query: np.ndarray, shots: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    shown = rng.permutation(support)[:shots]
    asked = rng.permutation(query[(query[:, None] != shown).all(1)])[:QUERIES]
    if len(shown) < shots or not len(asked):
        raise InputError(
            f"a class has {len(support)} windows, too few for {shots} shots and a query"
        )
    return shown, asked
