"""The noise that is foreseen for a study is the noise that its sites' key offers will give it."""

from itertools import product

import pytest

from covey_core.design.privacy import Privacy
from covey_core.privacy.accounting import NoisePlan, sharing_gain
from covey_core.privacy.roster import KeyOffer, Member, make_roster
from covey_core.wire.outlook import NoiseOutlook, Trust, stance_of

KEYS = {site: site * 64 for site in "abcd"}


def pins_of(site, keys=KEYS):
    return {other: key for other, key in keys.items() if other != site}


@pytest.mark.parametrize("n_sites", [3, 5, 10])
def test_the_gain_is_the_ratio_of_the_noises_that_sites_add(n_sites):
    own, shared = (NoisePlan(Privacy(), n_sites, shared).total_sigma(1, 1000) for shared in (False, True))
    assert sharing_gain(n_sites) == pytest.approx(own / shared)


@pytest.mark.parametrize("sites", ["ab", "abc", "abcd"])
def test_the_outlook_agrees_with_the_roster_that_the_same_sites_would_make(sites):
    keys = {site: KEYS[site] for site in sites}
    pins_of_a = [{}, {"b": KEYS["b"]}, pins_of("a"), pins_of("a") | {"b": "e" * 64}, pins_of("a") | {"d": "e" * 64}]
    for pins, consent in product(pins_of_a, [None, False, True]):
        trust = {site: Trust(pins=pins_of(site), shared_noise=True) for site in sites}
        trust["a"] = Trust(pins=pins, shared_noise=consent)
        offers = [
            KeyOffer(
                member=Member(site=site, identity_key=keys[site], mask_key=keys[site], signature="0" * 128),
                pins=one.pins,
                shared_noise=bool(one.shared_noise),
            )
            for site, one in trust.items()
        ]
        outlook = NoiseOutlook.of({site: stance_of(site, one, keys) for site, one in trust.items()})
        assert outlook.shared == make_roster(offers).shared_noise


@pytest.mark.parametrize(
    ("stance", "too_late", "words"),
    [
        ("confirmed", False, "Shared noise, which is 2 times smaller than the sites' own."),
        ("confirmed", True, "Own noise, as it was approved. Submitted again, the study would get shared noise"),
        ("unconfirmed", False, "Own noise. Sharing would make it 2 times smaller, but the roster is yet to be"),
        ("unconfirmed", True, "Own noise. Sharing would make it 2 times smaller in a later study, but"),
        ("not reported", False, "Own or shared noise."),
        ("a later release's", False, "Own noise. Sharing would make it 2 times smaller, but it is held up by e."),
    ],
)
def test_the_outlook_says_which_noise_whom_it_waits_for_and_the_gain(stance, too_late, words):
    stances = dict.fromkeys("abcd", "confirmed") | {"e": stance}
    assert NoiseOutlook.of(stances, too_late=too_late).in_words.startswith(words)


def test_many_holdouts_are_counted():
    outlook = NoiseOutlook.of({f"s{number}": "unconfirmed" for number in range(1000)})
    assert outlook.obstacles == "the roster is yet to be confirmed by s0, s1, s2, s3, s4 and 995 more"
