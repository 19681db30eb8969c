"""The outline of describing columns under noise: locate them, survey them, and measure their deviations."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from covey_core.base.arrays import Integers
from covey_core.columns.encoding import FeatureEncoding
from covey_core.design.privacy import Privacy
from covey_core.disclosure.ranges import spare_rows
from covey_core.disclosure.shapes import RANKS
from covey_core.fitting.budget import Budget
from covey_core.fitting.profiles import level_depth, level_grid, read_moments
from covey_core.fitting.steps import Steps
from covey_core.kernels.cpu.summaries import DECIMAL_CLASSES
from covey_core.queries.query import MAX_NOISY_ENTRIES
from covey_core.queries.statistics import Histograms, Moments, Total

from . import tuning
from .asking import Allowance, Question, ask, bands_question, decimals_question
from .declared import contradicts, declared_estimate
from .description import Description, of_levels
from .deviations import deviations_question, first_estimate
from .distribution import sure_bounds
from .locating import first_looks, further_looks, whole_range
from .sketch import Estimate, Sketch, without_zeros
from .support import AROUND_ZERO, Support
from .survey import ends_questions, survey_question


@dataclass
class NoisyColumns:
    """One run of these steps."""

    encoding: FeatureEncoding
    n_rows: float
    privacy: Privacy
    budget: Budget
    share: float  # The most that they should take of the budget.
    tail: float
    _sketches: dict[int, Sketch] = field(default_factory=dict)  # By feature, as is the next.
    _levels: dict[int, Description] = field(default_factory=dict)

    def describe(self, *, refine_declared: bool) -> Steps[list[Description]]:
        """A description of each feature."""
        features = self.encoding.features
        for at in np.flatnonzero(self.encoding.numeric).tolist():
            self._sketches[at] = Sketch(int(self.encoding.in_table[at]), Support(features[at]), self.n_rows)
        declared = [at for at in self._sketches if features[at].sd]
        rough = [at for at in self._sketches if features[at].range and not (refine_declared or features[at].sd)]
        sought = sorted(set(self._sketches) - set(declared) - set(rough))
        left_before = self.budget.left
        yield from ask(self._first_questions(sought, declared, rough), self.budget, "finding bounds", 0.05)

        for at in declared:
            if contradicts(self._sketches[at]):
                self._sketches[at].tallies.clear()
                sought.append(at)
            else:
                self._sketches[at].estimate = declared_estimate(self._sketches[at])
        for _ in range(tuning.FURTHER_LOOKS):
            shares = self.share * tuning.SEARCH_PART, self.share * tuning.ZOOM_PART
            if not (questions := further_looks(self._some(sought), self.budget, *shares)):
                break
            yield from ask(questions, self.budget, "narrowing bounds", 0.08)

        left = max(self.share - (left_before - self.budget.left), self.share * tuning.LEAST_LEFT)
        if varying := [at for at in sought if _varies(self._sketches[at], self.privacy)]:
            yield from self._measure(varying, left * len(varying) / (len(varying) + len(self._sketches) - len(sought)))
        return [self._levels.get(at) or self._description(at) for at in range(len(features))]

    def _some(self, features: Sequence[int]) -> list[Sketch]:
        return [self._sketches[at] for at in features]

    def _allowance(self, part: float, features: Sequence[int]) -> Allowance:
        """These features' fair share of a part of what the steps may take."""
        most = self.share * part * len(features) / len(self._sketches)
        return Allowance(self.budget, min(tuning.LEAST_SHARE, most), most)

    def _first_questions(self, sought: list[int], declared: list[int], rough: list[int]) -> list[Question]:
        questions = []
        if sought:
            faint = self._allowance(tuning.MOST_FIRST_LOOK_PART, sought)
            most = faint.share(self.n_rows / tuning.ROWS_PER_FAINT_LOOK_NOISE, len(sought))
            most = max(most, self._allowance(tuning.FIRST_LOOK_PART, sought).most)
            noise = self.n_rows / tuning.ROWS_PER_LOOK_NOISE
            questions += first_looks(self._some(sought), noise, Allowance(self.budget, faint.least, most))
        if declared:
            features = self.encoding.features
            guesses = [(features[at].mean or 0.0, features[at].sd or 1.0) for at in declared]
            questions.append(
                survey_question(self._some(declared), guesses, self._allowance(tuning.DECLARED_PART, declared))
            )
        if rough:
            questions += self._rough_questions(rough)
        if not self.encoding.numeric.all():
            questions.append(self._levels_question(np.flatnonzero(~self.encoding.numeric)))
        room = MAX_NOISY_ENTRIES - sum(question.statistic.width for question in questions)
        if stepped := (sought + declared)[: max(room, 0) // DECIMAL_CLASSES]:
            allowance = self._allowance(tuning.DECIMALS_PART, stepped)
            share = allowance.share(self.n_rows / tuning.ROWS_PER_DECIMALS_NOISE, len(stepped))
            questions.insert(0, decimals_question(self._some(stepped), share))
        return questions

    def _levels_question(self, features: Integers) -> Question:
        def read(total: Total) -> None:
            for at, counts in zip(features.tolist(), total.values.reshape(len(features), -1), strict=True):
                levels = counts[: self.encoding.n_levels[at]].clip(0)
                n_missing = counts[-1] if counts[-1] > 2 * total.noise else 0
                present = float(np.clip(1 - n_missing / self.n_rows, 0, 1))
                self._levels[at] = of_levels(present, levels / max(levels.sum(), 1))

        part = tuning.LEVELS_PART if self._sketches else tuning.ONLY_LEVELS_PART
        allowance = Allowance(self.budget, tuning.LEAST_SHARE, self.share * part)
        share = allowance.share(self.n_rows / tuning.ROWS_PER_LEVELS_NOISE, len(features))
        grid = level_grid(self.encoding.in_table[features], level_depth(self.encoding))
        return Question(Histograms(grid=grid), share, read)

    def _rough_questions(self, features: list[int]) -> list[Question]:
        """All that is asked of columns whose declared ranges will do: their moments, a histogram and their steps."""
        sketches = self._some(features)
        low, high = np.array([sketch.support.bounds for sketch in sketches]).T
        moments = Moments(
            columns=self.encoding.in_table[features], middle=(low + high) / 2, reach=((high - low) / 2).clip(1e-90)
        )

        def read(total: Total) -> None:
            figures = read_moments(moments, total, Total(np.array([[self.n_rows]]), 0.0))
            for at, (n_values, mean, error, variance) in zip(features, np.vstack(figures).T, strict=True):
                sketch = self._sketches[at]
                sketch.add_missing(self.n_rows - n_values, total.noise / moments.largest_entry)
                relative_error = min(error * (high - low)[features.index(at)] / 8 / variance, 1.0)
                self._sketches[at].estimate = Estimate(
                    mean, variance**0.5, relative_error, *np.tile(sketch.support.bounds, (2, 1))
                )

        noise = self.n_rows / tuning.ROWS_PER_ROUGH_NOISE
        share = Allowance(self.budget, 0.005, 0.06).share(noise, 2 * len(features))
        bands = [whole_range(sketch, 8) for sketch in sketches]
        return [
            decimals_question(sketches, share * 0.07),
            Question(moments, share * 0.7, read),
            bands_question(sketches, bands, noise, Allowance(self.budget, share * 0.23, share * 0.23)),
        ]

    def _measure(self, features: list[int], share: float) -> Steps[None]:
        """Survey these columns, which have been located, and estimate their means and deviations."""
        sketches = self._some(features)
        left_before = self.budget.left
        guesses = [sketch.guess for sketch in sketches]
        most = share * tuning.SURVEY_PART
        survey = survey_question(sketches, guesses, Allowance(self.budget, min(tuning.CHEAP_SHARE, most), most))
        yield from ask([survey], self.budget, "surveying columns", 0.12)

        left = share - (left_before - self.budget.left)
        for sketch, (mean, deviation) in zip(sketches, guesses, strict=True):
            fitted = sketch.fitted(mean, deviation)
            sketch.estimate = first_estimate(sketch, fitted, self.budget.noise(left))
        if self.tail:  # Whoever leaves out the tails has no use for their ends, or for exact deviations.
            return
        ends = ends_questions(sketches, Allowance(self.budget, tuning.LEAST_SHARE, left * tuning.ENDS_PART))
        left -= sum(question.share for question in ends)
        deviations = deviations_question(sketches, Allowance(self.budget, min(tuning.CHEAP_SHARE, left), left))
        yield from ask([deviations, *ends], self.budget, "scaling columns", 0.15)

    def _description(self, feature: int) -> Description:
        sketch = self._sketches[feature]
        support = sketch.support
        present = sketch.n_values / self.n_rows
        if not (estimate := sketch.estimate):
            return _without_spread(sketch, self.privacy)
        fitted = sketch.fitted(estimate.mean, estimate.deviation)
        spared = max(float(spare_rows(sketch.n_values, self.privacy.min_rows)), self.tail * sketch.n_values)
        rank = max(spared / sketch.n_values, 1e-6)
        outer_low, inner_low, median, inner_high, outer_high = fitted.at(
            [rank, tuning.SURE_RANK, 0.5, 1 - tuning.SURE_RANK, 1 - rank]
        )
        seen_low, seen_high = sketch.surveyed_span(spared) if sketch.survey else (outer_low, outer_high)
        low = min(max(seen_low, outer_low), inner_low)
        high = max(min(seen_high, outer_high), inner_high)
        fences = estimate.mean + tuning.FENCE_REACHES * (estimate.near - estimate.mean)
        floor = min(fences[0], estimate.far[0], seen_low)
        ceiling = max(fences[1], estimate.far[1], seen_high)
        # Out to whole steps, so that the range holds the values at its ends.
        low, high = support.widened(low, high)
        floor = max(min(floor, low), support.bounds[0])
        ceiling = min(max(ceiling, high), support.bounds[1])
        middle = float(support.rounded(median))
        lowest_sure, highest_sure = sure_bounds(sketch.tallies, support, self.privacy.min_rows, middle)
        return Description(
            present=present,
            low=low,
            high=high,
            floor=floor,
            ceiling=ceiling,
            mean=estimate.mean,
            deviation=estimate.deviation,
            error=estimate.error,
            quantiles=fitted.quantiles(support, floor, ceiling),
            step=support.step,
            lowest_sure=min(max(lowest_sure, float(support.rounded(outer_low))), middle),
            highest_sure=max(min(highest_sure, float(support.rounded(outer_high))), middle),
        )


def _varies(sketch: Sketch, privacy: Privacy) -> bool:
    """Whether there are enough values, and either some that are not 0 or a declared range in which to seek them."""
    tally = sketch.best
    if not tally:
        return False
    has_others = without_zeros(tally, tally.seen, sketch.support).any() or sketch.support.feature.range
    return bool(has_others and tally.n_seen >= privacy.min_rows)


def _without_spread(sketch: Sketch, privacy: Privacy) -> Description:
    """A column in which only zeros were seen, or too few values."""
    present = sketch.n_values / sketch.n_rows
    if not sketch.best or sketch.best.seen.sum() < privacy.min_rows:
        return Description(present)
    edge = AROUND_ZERO
    return Description(present, -edge, edge, -edge, edge, 0.0, edge, 0.0, np.zeros(len(RANKS)), 0.0, 0.0, 0.0)
