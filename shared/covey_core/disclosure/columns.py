"""One column in each cluster and in all of them, as Table 1 and the histograms show it.

Without noise, the overall figures are made only of what each cluster could show by itself. So taking the clusters from
the whole gives back no hidden count. Under noise a share is hidden by its rows and its noise, never by its own value.
"""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.columns.encoding import FeatureEncoding
from covey_core.design.privacy import Privacy
from covey_core.design.study import Study

from .clusters import Cluster
from .counts import is_sharp
from .description import Column, Description, Estimate, Summary
from .digits import significant
from .distributions import Distribution
from .exact_shares import exact_shares
from .histograms import Bins
from .outcome_means import OutcomeMeans
from .presence import Presence
from .quartiles import with_quartiles
from .raw import Raw
from .significance import Z
from .summaries import epsilon_to_show, hidden_by_noise, safe_counts, share_estimate
from .values import PossibleValues

_HIDDEN = Summary(missing=None)


@dataclass(frozen=True, repr=False)
class RawLevels(Raw):
    """A categorical column."""

    encoding: FeatureEncoding
    feature: int
    presence: Presence
    contrasts: Floats  # (clusters, levels): each level's count, less the mean of the levels' counts.
    noise: float  # Of a contrast.

    def publish(self, study: Study, notes: list[str]) -> Column:
        privacy = study.privacy
        if self.noise:
            *clusters, overall = self._with_noisy_shares(_missing_shares(self.presence, privacy), privacy)
        else:
            *clusters, overall = self._exact_summaries(privacy)
        return Column(name=self.encoding.names[self.feature], clusters=clusters, overall=overall)

    def _exact_summaries(self, privacy: Privacy) -> list[Summary]:
        counts = self.contrasts + self.presence.recorded[:, None] / self.contrasts.shape[1]
        shares = exact_shares(np.column_stack([counts.round(), self.presence.missing]), privacy.min_rows)
        pairs = zip(shares.missing, shares.of_values, strict=True)
        return [_with_missing(missing).replace(shares=levels) for missing, levels in pairs]

    def _with_noisy_shares(self, summaries: list[Summary], privacy: Privacy) -> list[Summary]:
        recorded = self.presence.recorded
        groups = [(contrasts, n_values, 1) for contrasts, n_values in zip(self.contrasts, recorded, strict=True)]
        groups.append((self.contrasts.sum(axis=0), recorded.sum(), len(recorded)))
        return [self._with_shares(one, *group, privacy) for one, group in zip(summaries, groups, strict=True)]

    def _with_shares(
        self, summary: Summary, contrasts: Floats, n_values: float, n_clusters: int, privacy: Privacy
    ) -> Summary:
        """The summary with the noisy shares of so many clusters together."""
        noise = self.noise * math.sqrt(n_clusters)
        recorded_noise = self.presence.recorded_noise * math.sqrt(n_clusters)
        summary = summary.replace(shares=[None] * len(contrasts))
        if hidden := hidden_by_noise(summary, "shares", noise, n_values, privacy):
            return hidden
        if n_values < privacy.min_rows:
            return summary
        measured = 1 / len(contrasts) + contrasts / n_values
        shares = _nearest_shares(measured)
        # Noise that is slight hides no small count, so those are rounded as exact ones are.
        rounding = 0.0
        if is_sharp(noise, privacy.min_rows):
            counts, rounding = safe_counts(shares * n_values, privacy.min_rows)
            shares = counts / counts.sum() if counts.any() else shares
        errors = np.sqrt(noise**2 + rounding**2 + ((shares - 1 / len(shares)) * recorded_noise) ** 2) / n_values
        estimates = [
            share_estimate(share, share, error, n_values, coarse=False)
            for share, error in zip(shares, errors, strict=True)
        ]
        return summary.replace(shares=estimates, share_margins=[significant(Z * error, 2) for error in errors])


@dataclass(frozen=True, repr=False)
class RawNumbers(Raw):
    """A numeric column."""

    possible: PossibleValues
    presence: Presence
    distributions: list[Distribution]  # Per cluster.
    noise: float  # Of the number of a cluster's values that lie below its median.
    deviation: float  # Of all rows. Without noise that of `bins` is published instead, which no outlier moves.
    bins: Bins | None = None
    means: OutcomeMeans | None = None
    deviation_error: float = 0.0  # From the noise, as a share of the deviation.

    @property
    def feature(self) -> int:
        return self.possible.feature

    def publish(self, study: Study, notes: list[str]) -> Column:
        privacy = study.privacy
        *clusters, overall = _missing_shares(self.presence, privacy)
        summaries = [
            with_quartiles(summary, distribution, self.possible, self.noise, privacy)
            for summary, distribution in zip(clusters, self.distributions, strict=True)
        ]
        if parts := [one for one in self.distributions if one.n_values >= privacy.min_rows]:
            pooled = Distribution.pooled(parts, self.presence.recorded_noise)
            overall = with_quartiles(overall, pooled, self.possible, self.noise * math.sqrt(len(parts)), privacy)
        summaries.append(overall)
        if self.means:
            summaries = self.means.added_to(summaries, self.possible, privacy, notes)
        column = Column(
            name=self.possible.encoding.names[self.feature],
            clusters=summaries[:-1],
            overall=summaries[-1],
            deviation=self._safe_deviation(privacy),
            deviation_error=significant(self.deviation_error, 2) if self.deviation_error > 0 else None,
        )
        return self.bins.added_to(column, self.possible, privacy.min_rows) if self.bins else column

    def _safe_deviation(self, privacy: Privacy) -> float | None:
        if self.noise:
            return significant(self.deviation, 3) if self.deviation > 0 else None
        deviation = self.bins.central_deviation(privacy.min_rows) if self.bins else 0
        return deviation or None


def with_described_shares(study: Study, clusters: list[Cluster], description: Description) -> list[Cluster]:
    """The clusters with Table 1's shares of levels, and their margins, in their centres. Each fact then has one figure.

    A share that Table 1 hides stays as it is. The description must be of the rows that made the clusters.
    """
    encoding = study.encoding
    centers = [list(cluster.center) for cluster in clusters]
    margins = [list(cluster.center_margin) for cluster in clusters]
    features = {name: feature for feature, name in enumerate(encoding.names)}
    for column in description.columns:
        if column.name not in features:
            continue
        levels = encoding.levels_of(features[column.name])
        for center, margin, summary in zip(centers, margins, column.clusters, strict=True):
            if shares := [share.value for share in summary.shares if share]:
                center[levels] = shares
                margin[levels] = summary.share_margins or [0.0] * len(shares)
    return [
        cluster.replace(center=center, center_margin=margin)
        for cluster, center, margin in zip(clusters, centers, margins, strict=True)
    ]


def _missing_shares(presence: Presence, privacy: Privacy) -> list[Summary]:
    """A summary with the missing share for each cluster, and last for all of them."""
    if is_sharp(presence.recorded_noise, privacy.min_rows):
        parts = np.column_stack([presence.recorded, presence.sizes.rows - presence.recorded]).clip(0).round()
        return [_with_missing(share) for share in exact_shares(parts, privacy.min_rows).missing]
    rows = presence.rows
    groups = [*zip(presence.shares, presence.measured_shares, presence.share_errors, rows, strict=True)]
    overall = np.average(presence.shares, weights=rows), presence.overall_share, presence.overall_error, rows.sum()
    noises = [*presence.noise / rows, presence.noise * math.sqrt(len(rows)) / rows.sum()]
    summaries = []
    for (share, measured, error, n_rows), noise in zip([*groups, overall], noises, strict=True):
        if n_rows < privacy.min_rows:
            summaries.append(_HIDDEN)
        elif needed := epsilon_to_show(noise, privacy):
            summaries.append(_HIDDEN.needing("missing", needed))
        else:
            summaries.append(_with_missing(share_estimate(share, measured, error, n_rows, coarse=False)))
    return summaries


def _with_missing(share: Estimate | None) -> Summary:
    return Summary(missing=share.value, missing_interval=(share.low, share.high)) if share else _HIDDEN


def _nearest_shares(measured: Floats) -> Floats:
    """The nearest numbers that add up to 1 with none below 0."""
    falling = np.sort(measured)[::-1]
    excess = (falling.cumsum() - 1) / np.arange(1, len(falling) + 1)
    shares: Floats = (measured - excess[falling > excess][-1]).clip(0)
    return shares
