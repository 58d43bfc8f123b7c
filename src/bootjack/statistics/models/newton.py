"""Newton's method on a batch of resamples at once, each until it has converged itself."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bootjack.arrays import Flags, Floats
from bootjack.interrupt import checkpoint
from bootjack.statistics.models import kernels
from bootjack.statistics.models.batch import Batch, solve


@dataclass(eq=False)
class Solution:
    coefficients: Floats
    """A line for each resample: NaN if the fit did not converge."""
    extra: Floats
    """The family's own parameter, such as Huber's threshold."""
    inverses: Floats
    """Of the Hessians at the last step."""
    has_full_rank: Flags


class Objective(Protocol):
    @property
    def code(self) -> int: ...
    @property
    def tolerance(self) -> float: ...
    def working(self, batch: Batch, coefficients: Floats, extra: Floats) -> Batch: ...
    def loss(self, eta: Floats, y: Floats, extra: Floats) -> Floats: ...


def newton(objective: Objective, batch: Batch, start: Solution, radius: float) -> Solution:
    """`radius` is the length of the longest row of the design.

    Convergence is judged by the step in the linear predictor. The likelihood would mislead: under
    separation it levels off while the coefficients keep going, until a direction is lost.
    """
    count, p = batch.count, len(batch.x)
    solution = Solution(
        np.full((count, p), np.nan), np.zeros(count), np.zeros((count, p, p)), np.ones(count, bool)
    )
    active = np.arange(count)
    coefficients, extra = np.repeat(start.coefficients, count, 0), np.repeat(start.extra, count)
    for _ in range(1000):
        checkpoint()
        before = extra.copy()
        working = objective.working(batch, coefficients, extra)
        gradients, inverses = working.normal_equations(objective.code, coefficients, extra)
        steps, has_full_rank = solve(inverses, gradients)
        reach = radius * np.sqrt(np.square(steps).sum(axis=1))
        # While no linear predictor moves by more than 1, a full step is sure to descend.
        if objective.code not in (kernels.SQUARES, kernels.HUBER) and (far := reach > 1).any():
            steps[far] = _shortened(
                objective, working.take(far), coefficients[far], steps[far], extra[far]
            )
        coefficients += steps
        done = ~(reach + np.abs(extra - before) / (1.0 + extra) > objective.tolerance)
        if done.any():
            places = active[done]
            solution.coefficients[places], solution.extra[places] = coefficients[done], extra[done]
            solution.inverses[places] = inverses[done]
            solution.has_full_rank[places] = has_full_rank[done]
            if done.all():
                break
            going = ~done
            active, batch = active[going], batch.take(going)
            coefficients, extra = coefficients[going], extra[going]
    return solution


def _shortened(
    objective: Objective, batch: Batch, coefficients: Floats, steps: Floats, extra: Floats
) -> Floats:
    """Each step, halved until it does not raise the loss."""

    def loss(batch: Batch, at: Floats, extra: Floats) -> Floats:
        eta = np.clip(batch.predictors(at), -300.0, 300.0)
        total: Floats = (batch.weights * objective.loss(eta, batch.y, extra[:, None])).sum(axis=1)
        return total

    allowed = loss(batch, coefficients, extra)
    allowed += 1e-12 * (1.0 + np.abs(allowed))
    rising = np.arange(len(steps))
    for _ in range(60):
        tried = loss(batch.take(rising), coefficients[rising] + steps[rising], extra[rising])
        rising = rising[~(tried <= allowed[rising])]
        if not rising.size:
            break
        steps[rising] *= 0.5
    return steps
