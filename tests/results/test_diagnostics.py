import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.stattools import jarque_bera
from statsmodels.tsa.api import VAR

import tvnets

DATA = tvnets.simulate.stationary(4, 700, 2, random_state=1000).data


def test_it_agrees_with_statsmodels():
    checks, peer = tvnets.fit(DATA, method="ols", lags=2).diagnostics(max_lags=8), VAR(DATA).fit(2)
    np.testing.assert_allclose(checks.roots, np.sort(1 / np.abs(peer.roots))[::-1])
    assert checks.whiteness == pytest.approx(peer.test_whiteness(8, adjusted=True).pvalue)
    np.testing.assert_allclose(checks.residuals["normality"], jarque_bera(peer.resid)[1])
    np.testing.assert_allclose(
        checks.criteria, pd.DataFrame(VAR(DATA).select_order(8).ics)[["aic", "bic", "hqic"]], atol=1e-7
    )
    assert checks.stable and not checks.problems and "BIC 2" in repr(checks)


def test_a_missing_lag_reaches_the_summary():
    data = np.random.default_rng(1001).standard_normal((1000, 3))
    data[4:, 1] += 0.7 * data[:-4, 1]
    network = tvnets.fit(pd.DataFrame(data, columns=list("abc")), lags=1, method="ols")
    assert (network.diagnostics().residuals["whiteness"] < 0.001).tolist() == [False, True, False]
    assert network.diagnostics().whiteness < 1e-6
    assert network.diagnostics().problems[0] in network.findings()
    assert "residuals of b are autocorrelated" in network.summary()


def test_volatility_and_gaps_are_no_autocorrelation():
    random = np.random.default_rng(1002)
    data = random.standard_normal((2000, 10)) * np.exp(random.standard_normal((20, 1)).repeat(100, axis=0))
    data[random.random(data.shape) < 0.05] = np.nan
    checks = tvnets.fit(data, lags=1).diagnostics()
    assert not checks.problems and checks.residuals["whiteness"].min() > 0.002 and checks.whiteness > 0.01
    assert (checks.residuals["steady_variance"] < 1e-6).all() and (checks.residuals["kurtosis"] > 1).all()


def test_it_checks_a_networks_own_rows_or_those_given():
    bare = tvnets.fit(DATA, keep_data=False)
    assert "too few" in repr(bare.diagnostics())
    pd.testing.assert_frame_equal(bare.diagnostics(DATA).residuals, tvnets.fit(DATA).diagnostics().residuals)
    first, _ = tvnets.segment(np.vstack([DATA[:300], 4 * DATA[300:]]), lags=2).networks
    assert first.diagnostics().rows == pytest.approx(300, abs=10)
