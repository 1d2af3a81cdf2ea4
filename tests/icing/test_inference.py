"""Intervals and adjusted p-values, against statsmodels."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import fdrcorrection

from spanwatch.icing.inference import adjust, last_coefficient


@given(st.integers(0, 1000), st.integers(5, 40), st.integers(1, 2), st.integers(2, 30))
def test_a_coefficient_agrees_with_statsmodels(seed, count, columns, freedom):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(3 * np.arange(count), rng.integers(1, 9, count)))
    design = np.column_stack([np.ones(len(groups)), groups % 2])[:, :columns]
    values = rng.normal(size=3 * count)[groups] + rng.normal(size=len(groups))
    theirs = OLS(values, design).fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
    theirs._results.df_resid_inference = freedom  # on the wrapper it would have no effect
    expected = theirs.params[-1], *theirs.conf_int()[-1], theirs.pvalues[-1]
    assert last_coefficient(values, design, groups, freedom) == approx(expected)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=60))
def test_adjusted_p_values_agree_with_statsmodels(p_values):
    assert adjust(np.array(p_values)) == approx(fdrcorrection(p_values, method="negcorr")[1])
