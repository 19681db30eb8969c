"""The outline of describing columns under noise: locate them, survey them, and measure their deviations."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey_core.columns.encoding import FeatureEncoding
from covey_core.design.privacy import Privacy
from covey_core.fitting.budget import Budget
from covey_core.fitting.steps import Steps
from covey_core.kernels.cpu.summaries import DECIMAL_CLASSES
from covey_core.queries.query import MAX_NOISY_ENTRIES

from . import tuning
from .asking import Allowance, Question, ask, decimals_question
from .conclusion import conclude
from .declared import contradicts, declared_estimate, declared_figures
from .description import Description
from .deviations import deviations_question, first_estimate
from .levels import levels_questions
from .locating import first_looks, further_looks
from .rough import rough_questions
from .sketch import Sketch
from .support import Support
from .survey import ends_questions, survey_question


class NoisyColumns:
    """One run of these steps, which takes about `share` of the budget at most."""

    def __init__(self, encoding: FeatureEncoding, n_rows: float, budget: Budget, share: float) -> None:
        self._encoding = encoding
        self._n_rows = max(n_rows, 1.0)
        self._budget = budget
        self._share = share
        self._left_at_first = budget.left
        self._levels: dict[int, Description] = {}  # By feature, as is the next.
        self._sketches = {
            at: Sketch(int(encoding.in_table[at]), Support(encoding.features[at]), self._n_rows)
            for at in np.flatnonzero(encoding.numeric).tolist()
        }

    def describe(self, privacy: Privacy, tail: float, *, refine_declared: bool) -> Steps[list[Description]]:
        """A description of each feature."""
        declared: list[Sketch] = []
        rough: list[Sketch] = []
        sought: list[Sketch] = []
        for sketch in self._sketches.values():
            if sketch.support.feature.sd:
                declared.append(sketch)
            else:
                (rough if sketch.support.feature.range and not refine_declared else sought).append(sketch)
        yield from ask(self._first_questions(sought, declared, rough), self._budget, "finding bounds", 0.05)

        trusted = []
        for sketch in declared:
            if contradicts(sketch):
                sketch.forget_tallies()
                sought.append(sketch)
            else:
                sketch.estimate = declared_estimate(sketch)
                trusted.append(sketch)
        yield from self._locate(sought)

        varying = [sketch for sketch in sought if sketch.varies(privacy.min_rows)]
        left = max(self._share - self._spent, self._share * tuning.LEAST_LEFT)
        share = left * len(varying) / max(len(varying) + len(trusted) + len(rough), 1)
        share = yield from self._survey(varying, share)
        varying = [sketch for sketch in varying if sketch.estimate]
        if not tail:  # Whoever leaves out the tails has no use for the ends, or for exact deviations.
            yield from self._measure(varying, trusted, share)
        described = self._levels | {at: conclude(one, privacy.min_rows, tail) for at, one in self._sketches.items()}
        return [described[at] for at in range(len(described))]

    @property
    def _spent(self) -> float:
        return self._left_at_first - self._budget.left

    def _allowance(self, part: float, sketches: Sequence[Sketch]) -> Allowance:
        """These columns' fair share of a part."""
        most = self._share * part * len(sketches) / len(self._sketches)
        return Allowance(self._budget, tuning.LEAST_SHARE, most)

    def _first_questions(self, sought: list[Sketch], declared: list[Sketch], rough: list[Sketch]) -> list[Question]:
        part = tuning.LEVELS_PART if self._sketches else tuning.ONLY_LEVELS_PART
        allowance = Allowance(self._budget, tuning.LEAST_SHARE, self._share * part)
        questions = levels_questions(self._encoding, self._n_rows, allowance, self._levels)
        if rough:
            questions += rough_questions(rough, self._budget, sum(question.share for question in questions))
        if sought:
            usual = replace(self._allowance(tuning.FIRST_LOOK_PART, sought), least=tuning.CHEAP_SHARE)
            faint = self._allowance(tuning.FAINT_LOOK_PART, sought)
            share = max(
                usual.share(self._n_rows / tuning.ROWS_PER_LOOK_NOISE, len(sought)),
                faint.share(self._n_rows / tuning.ROWS_PER_FAINT_LOOK_NOISE, len(sought)),
            )
            questions += first_looks(sought, self._budget, share)
        if declared:
            figures = [declared_figures(sketch.support.feature) for sketch in declared]
            questions.append(survey_question(declared, figures, self._allowance(tuning.DECLARED_PART, declared)))
        room = MAX_NOISY_ENTRIES - sum(question.statistic.width for question in questions)
        if stepped := (sought + declared)[: max(room, 0) // DECIMAL_CLASSES]:
            allowance = self._allowance(tuning.DECIMALS_PART, stepped)
            share = allowance.share(self._n_rows / tuning.ROWS_PER_DECIMALS_NOISE, len(stepped))
            questions.append(decimals_question(stepped, share))
        return questions

    def _locate(self, sketches: list[Sketch]) -> Steps[None]:
        """Search for the columns that have not shown yet, and zoom in on the narrow ones."""
        for rounds_left in range(tuning.FURTHER_LOOKS, 0, -1):
            most = (self._share * tuning.LOCATING_PART - self._spent) / rounds_left
            share = min(self._share, most / (tuning.SEARCH_PART + tuning.ZOOM_PART + tuning.DECIMALS_PART))
            if share <= 0 or not (questions := further_looks(sketches, self._budget, share)):
                return
            yield from ask(questions, self._budget, "narrowing bounds", 0.08)

    def _survey(self, sketches: list[Sketch], share: float) -> Steps[float]:
        """Give first estimates to the columns that show more than zeros. Returns what is left of the share."""
        if not sketches:
            return share
        guesses = [sketch.guess for sketch in sketches]
        on_trial = [sketch.may_hide_beside_zero for sketch in sketches]
        allowance = Allowance(self._budget, tuning.CHEAP_SHARE, share * tuning.SURVEY_PART)
        survey = survey_question(sketches, guesses, allowance)
        yield from ask([survey], self._budget, "surveying columns", 0.12)
        share -= survey.share
        noise = self._budget.noise(share)
        for sketch, guess, is_on_trial in zip(sketches, guesses, on_trial, strict=True):
            if sketch.shows_others or not is_on_trial:
                sketch.estimate = first_estimate(sketch, sketch.fitted(*guess), noise)
        return share

    def _measure(self, sketches: list[Sketch], declared: list[Sketch], share: float) -> Steps[None]:
        """Measure the deviations of surveyed columns, and look for spikes at the ends of these and declared ones."""
        most = max(share, self._share * tuning.LEAST_LEFT) * tuning.ENDS_PART
        questions = ends_questions(sketches + declared, Allowance(self._budget, tuning.LEAST_SHARE, most))
        if sketches:
            most = max(share - sum(question.share for question in questions), share / 2)
            questions.append(deviations_question(sketches, Allowance(self._budget, tuning.CHEAP_SHARE, most)))
        yield from ask(questions, self._budget, "scaling columns", 0.15)
