"""Time adelie on a saved problem. It needs NumPy 1, so online.py runs this in an environment of its own."""

import sys

import adelie
import numpy as np
from harness import seconds

problem = np.load(sys.argv[1])
past, present, alphas, lags = np.asfortranarray(problem["past"]), problem["present"], problem["alphas"], problem["lags"]
groups = np.arange(0, past.shape[1], lags)


def solve() -> list:
    return [
        adelie.grpnet(
            past,
            adelie.glm.gaussian(np.ascontiguousarray(column)),
            groups=groups,
            penalty=1.0 * (np.arange(len(groups)) != target),
            lmda_path=alphas,
            early_exit=False,
            progress_bar=False,
        ).betas
        for target, column in enumerate(present.T)
    ]


np.savez(sys.argv[2], seconds=seconds(solve), last=[betas[-1].toarray().ravel() for betas in solve()])
