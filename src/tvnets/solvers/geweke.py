"""Geweke's conditional Granger causality by frequency, from one autoregression.

Without source j, the rest are a state-space model whose hidden state is j's last p values (Barnett and Seth), so no
second model is fitted. Let P be the steady variance of that state's error, Φ its closed loop, and c target i's
coefficients on j. The target's innovation then has the variance Σᵢᵢ + cPcᵀ, and the part of its spectrum that is due to
the target's own shock is |Σᵢᵢ − c(zI − Φ)⁻¹ΦPcᵀ|²/Σᵢᵢ at z = e^(2πif). The measure is the log of their ratio.
"""

import numpy as np

from tvnets.core.arrays import Floats

DOUBLINGS = 40
SETTLED = 1e-13


def spectral_granger(coef: Floats, correlation: Floats, cycles: Floats) -> Floats:
    """As (networks, frequencies, targets, sources), from stacked models whose innovations have unit variances."""
    count, lags, n, _ = coef.shape
    if not lags:
        return np.zeros((count, len(cycles), n, n))
    effects = coef.transpose(0, 3, 2, 1)  # networks, sources, targets, lags
    variance, loop = _hidden_state(effects, np.linalg.inv(correlation))
    state, taps = effects @ variance, np.ones((count, n, n, lags + 1))
    lost = np.einsum("tjik,tjik->tji", state, effects)
    for back in range(1, lags + 1):
        state = state @ loop.mT
        taps[..., back] = -np.einsum("tjik,tjik->tji", state, effects)
    # Those taps go on for ever, but times Φ's characteristic polynomial they end after p lags.
    circle = np.exp(-2j * np.pi * np.arange(lags + 1) / (lags + 1))
    poles = np.fft.ifft(
        (1 - np.linalg.eigvals(np.nan_to_num(loop, posinf=0, neginf=0))[..., None] * circle).prod(axis=2)
    ).real
    zeros = np.fft.irfft(np.fft.rfft(taps, 2 * lags + 2) * np.fft.rfft(poles, 2 * lags + 2)[:, :, None])[
        ..., : lags + 1
    ]
    measure = squared_gains(zeros, cycles)
    measure /= squared_gains(poles, cycles)[:, :, None]
    np.divide(1 + lost[..., None], measure.clip(min=1e-300, out=measure), out=measure)
    np.log(measure.clip(min=1, out=measure), out=measure)
    measure[:, range(n), range(n)] = 0.0
    return measure.transpose(0, 3, 2, 1)


def squared_gains(taps: Floats, cycles: Floats) -> Floats:
    """Of the filters whose taps are on the last axis, which becomes one over the frequencies."""
    angles, flat = 2 * np.pi * np.outer(np.arange(taps.shape[-1]), cycles), taps.reshape(-1, taps.shape[-1])
    real, imaginary = flat @ np.cos(angles), flat @ np.sin(angles)
    real *= real
    real += np.square(imaginary, out=imaginary)
    return real.reshape(*taps.shape[:-1], -1)


def _hidden_state(effects: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """P and Φ for each network and source, by the doubling algorithm for P = F(P⁻¹ + M)⁻¹Fᵀ + Q.

    The source's innovation is first split into what the others' reveal of it, and a rest with the variance 1/Θⱼⱼ.
    """
    count, n, _, lags = effects.shape
    weighted, own = precision[:, None] @ effects, np.einsum("tjj->tj", precision)
    revealed = np.einsum("tjjk->tjk", weighted) / own[..., None]
    information = effects.mT @ weighted - own[..., None, None] * revealed[..., None] * revealed[..., None, :]
    transition, variance = np.tile(np.eye(lags, k=-1), (count, n, 1, 1)), np.zeros((count, n, lags, lags))
    transition[:, :, 0], variance[:, :, 0, 0] = revealed, 1 / own
    power, seen = transition, information
    for _ in range(DOUBLINGS):
        damping = np.linalg.inv(np.eye(lags) + variance @ seen)
        step = power @ damping
        variance, seen = variance + step @ variance @ power.mT, seen + power.mT @ seen @ damping @ power
        power = step @ power
        if np.abs(power).max() < SETTLED:
            break
    return variance, transition @ np.linalg.inv(np.eye(lags) + variance @ information)
