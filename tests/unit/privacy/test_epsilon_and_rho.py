"""The conversions between ε and ρ."""

import opendp.prelude as dp
import pytest

from covey_core.design.privacy import Privacy
from covey_core.privacy.accounting import NoisePlan, epsilon_for, rho_for


@pytest.mark.parametrize(("epsilon", "delta"), [(0.01, 1e-9), (1, 1e-6), (2, 1e-6), (10, 1e-6), (100, 1e-3)])
def test_rho_gives_the_stated_epsilon_by_opendp_too(epsilon, delta):
    dp.enable_features("contrib")
    scale = (2 * float(rho_for(epsilon, delta))) ** -0.5
    gaussian = dp.m.make_gaussian(dp.atom_domain(T=int), dp.absolute_distance(T=int), scale)
    assert 0.999 * epsilon < dp.c.make_zCDP_to_approxDP(gaussian).map(1).epsilon(delta) <= epsilon
    assert epsilon_for(rho_for(epsilon, delta), delta) == pytest.approx(epsilon, rel=1e-5)


def test_the_epsilon_of_a_person_at_three_of_ten_sites():
    assert NoisePlan(Privacy(), 10, shared=True).epsilon_at_sites(3) == pytest.approx(6.4, abs=0.05)
    assert NoisePlan(Privacy(), 10, shared=False).epsilon_at_sites(3) == pytest.approx(3.65, abs=0.05)
