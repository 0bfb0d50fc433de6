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
    total = 0.0
    for turn, pool in enumerate(pools):
        classes = _shuffles(pool, len(range(turn, episodes, len(pools))), rng)[:, :ways]
        prototypes, asked = np.zeros((*classes.shape, z.shape[1])), {}
        for label in np.unique(classes):
            own, at = (support[y[support] == label], query[y[query] == label]), classes == label
            shown, rows, counts = _pick(*own, at.sum(), shots, rng)
            prototypes[at], asked[label] = z[shown].mean(1), (rows, counts)
        for label, (rows, counts) in asked.items():
            episode, way = np.nonzero(classes == label)
            rivals = prototypes[episode].swapaxes(1, 2)
            nearest = (2 * z[rows] @ rivals - np.square(rivals).sum(1, keepdims=True)).argmax(2)
            total += np.mean(nearest == way[:, None], axis=1, where=counts).sum() / classes.shape[1]
    return float(total / episodes)


def most_shots(y: np.ndarray, support: np.ndarray, query: np.ndarray) -> int:
    """The largest K that leaves every class a query."""
    fewest = np.bincount(y[support], minlength=y.max() + 1).min()
    return int(fewest) - bool(np.isin(query, support).all())


def deal_episodes(y: np.ndarray, ways: int, size: int, seed: int) -> np.ndarray:
    """Row indices [episodes, ways, size] that use no row twice, until too few classes are left.

    So that scarce data reaches every class, those that have not had a turn come first, and of
    them those with rows for another, which can then fill up the last episode.
    """
    rng = np.random.default_rng(seed)
    decks = [rng.permutation(np.flatnonzero(y == c)) for c in np.unique(y)]
    hands = [list(deck[: len(deck) // size * size].reshape(-1, size)) for deck in decks]
    left, dealt, episodes = np.array([len(hand) for hand in hands]), np.zeros(len(hands)), []
    while len(ready := np.flatnonzero(left)) >= ways:
        turn = np.where(dealt, 2, left == 1)[ready] + rng.random(len(ready))
        chosen = ready[np.argsort(turn)[:ways]]
        episodes.append([hands[i].pop() for i in chosen])
        left[chosen], dealt[chosen] = left[chosen] - 1, 1
    return np.array(episodes, int).reshape(-1, ways, size)


def _pick(
    support: np.ndarray, query: np.ndarray, episodes: int, shots: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One class's support [episodes, shots], candidate queries, and which of those count."""
    shown = _shuffles(support, episodes, rng)[:, :shots]
    asked = _shuffles(query, episodes, rng)[:, : QUERIES + shots].copy()
    unseen = (asked[:, :, None] != shown[:, None]).all(2)
    if len(support) < shots or not unseen.any(1).all():
        raise InputError(
            f"a class has {len(support)} windows, too few for {shots} shots and a query"
        )
    return shown, asked, unseen & (unseen.cumsum(1) <= QUERIES)


def _shuffles(items: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permuted(np.tile(items, (count, 1)), axis=1)
