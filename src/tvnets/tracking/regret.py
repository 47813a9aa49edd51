"""The terms on which fits at several half-lives compete."""

from tvnets.core.layout import Layout

HALF_LIVES = 4
SHORTEST = 100  # rows, or as many as a lagged row has cells: a shorter half-life cannot tell edges from noise
RATIO = 4  # between neighbouring half-lives; the error is flat within a factor of two of the best
REGRET = 6.0  # the most by which a member can fall behind, in log-likelihood, and so the most it must win back
JOINT_REGRET = 4 * REGRET  # the same for a score of all the series together
TAILS = 8.0  # degrees of freedom of the likelihood that scores a prediction
CLIP = 4.0  # recent error sizes: the most that one error counts for in a correlation


def half_lives_for(layout: Layout, shortest: float = SHORTEST) -> list[float]:
    """Those at which a network with these columns is fitted."""
    return [max(shortest, layout.width) * RATIO**k for k in range(HALF_LIVES)]
