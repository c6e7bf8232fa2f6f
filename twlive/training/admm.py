"""Fitting W1 and W2 by the alternating direction method of multipliers (the paper's section II).

With samples as rows, inputs X and outputs Y, the problem is

    minimise |Y - Z W2|² + ridge terms,  subject to  Z = φ(X W1)

With the scaled dual variable U and the coupling λ, each iteration takes four steps:

    W2 ← argmin |Y - φ(X W1) W2|² + ridge |W2|²              the paper's equation 11
    Z  ← argmin |Y - Z W2|² + λ |Z - φ(X W1) + U|²           equation 14
    U  ← U + Z - φ(X W1)
    W1 ← argmin λ |Z + U - φ(X W1)|² + ridge |W1|²           equation 10

The W1 step linearises φ and has momentum. Its fixed points are stationary points of the objective.

The paper has no U, so its constraint is only a penalty. It fits W2 to the last Z, and its W1 step
inverts φ, which gives saturated nodes the most weight. `dual=False` is that form.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.linalg

from twlive.denoise.network import Activation, Perceptron, activate
from twlive.support.arrays import Bools, Reals
from twlive.training.subspace import blocks, principal_subspace

_MOMENTUM = 0.9
_DAMPING = 3e-3
"""Holds W1 back along the inputs' weak directions. It does not move the solution."""
_SHORTEN, _LENGTHEN = 0.7, 1.03
"""What an iteration that raises the objective, and one that lowers it, do to the step's length."""
_SETTLING = 5
"""The iterations over which the objective must hold steady."""
_PATIENCE = 12
"""The iterations for which held-out rows may fail to improve."""
_SATURATED = 0.999
"""φ⁻¹ is infinite at ±1, so its argument is kept within this."""


@dataclass(frozen=True)
class SolverSettings:
    hidden: int = 500
    activation: Activation = "tanh"
    coupling: float = 0.03
    """The paper's λ. Inputs and outputs are scaled to a mean square norm of 1 first."""
    ridge_in: float = 3e-6
    """On W1, per sample; `ridge_out` is on W2."""
    ridge_out: float = 1e-2
    dual: bool = True
    iterations: int = 60
    tolerance: float = 1e-3
    """It has converged once five iterations change the objective by less than this share."""
    input_rank: int = 200
    output_rank: int = 200
    kept_rank: int | None = None
    """The fitted W1 is cut to this rank, which keeps far more than a lower `input_rank` would."""
    seed: int = 0
    is_clipped: bool = False
    """Whether the one output is a label, so that going past an end of its range is no error."""


class Iteration(NamedTuple):
    number: int
    objective: float
    """Equation 3 with the ridge terms, as a share of the outputs' variance."""
    primal: float
    """RMS of Z - φ(X W1): how far the constraint is from holding."""
    dual: float
    """RMS of the step that this iteration gives X W1."""
    held_out: float
    """The error on held-out rows, on the objective's scale. Zero without any."""


class Solution(NamedTuple):
    network: Perceptron
    history: list[Iteration]
    converged: bool


def fit_network(
    inputs: Reals,
    outputs: Reals,
    settings: SolverSettings,
    on_iteration: Callable[[Iteration], None] | None = None,
    *,
    weights: Reals | None = None,
    held_out: Bools | None = None,
) -> Solution:
    """A network from (n, inputs) to (n, outputs), solved in the principal subspace of each.

    `weights` scale each row's squared error. Rows that are `held_out` are not fitted: they pick
    the best iteration, and stop the solver once it no longer improves on them.
    """
    source = principal_subspace(inputs, settings.input_rank)
    target = principal_subspace(outputs, settings.output_rank)
    weights = np.ones(len(inputs)) if weights is None else weights
    held_out = np.zeros(len(inputs), bool) if held_out is None else held_out
    fitted, judged = _shares(weights * ~held_out), _shares(weights * held_out)
    x, y = source.project(inputs), target.project(outputs)
    x_scale, y_scale = _rms_norm(x, fitted), _rms_norm(y, fitted)
    x = np.column_stack([x / x_scale, np.ones(len(x), np.float32)])

    solver = _Solver(x, y / y_scale, fitted, judged, settings)
    history: list[Iteration] = []
    w1, w2 = solver.w1, solver.w2
    best_number, best_score, converged = 0, np.inf, False
    while len(history) <= settings.iterations and not converged:
        scored_w1 = solver.w1  # an iteration scores the W1 that it starts from, with a new W2
        step = solver.iterate(len(history))
        history.append(step)
        if on_iteration:
            on_iteration(step)
        score = step.held_out if held_out.any() else step.objective
        if score < best_score:
            best_number, best_score, w1, w2 = step.number, score, scored_w1, solver.w2
        overfitting = held_out.any() and step.number - best_number >= _PATIENCE
        converged = bool(overfitting or _has_settled(history, settings.tolerance))

    # Fold the centring and scaling into the bases and biases.
    in_basis, out_basis = source.basis / x_scale, np.ascontiguousarray(target.basis.T) * y_scale
    w1, b1 = w1[:-1], w1[-1]
    if settings.kept_rank:
        axes = np.linalg.svd(x[:, :-1].std(axis=0)[:, None] * w1)[2][: settings.kept_rank]
        in_basis, w1 = in_basis @ (w1 @ axes.T), axes
    b1 = b1 - source.mean @ in_basis @ w1
    b2 = target.mean + w2[-1] @ out_basis
    network = Perceptron(settings.activation, in_basis, w1, b1, w2[:-1], out_basis, b2)
    return Solution(network, history, converged)


def _shares(weights: Reals) -> Reals:
    """Weights that sum to 1, unless all are 0."""
    return np.asarray(weights / (weights.sum() or 1), np.float32)


def _squared_norms(rows: Reals) -> Reals:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def _rms_norm(rows: Reals, shares: Reals) -> float:
    return float(np.sqrt(shares @ _squared_norms(rows))) or 1.0


def _has_settled(history: list[Iteration], tolerance: float) -> bool:
    recent = [step.objective for step in history[-_SETTLING - 1 :]]
    return len(history) > _SETTLING + 1 and bool(np.ptp(recent) < tolerance * recent[-1])


class _Sums(NamedTuple):
    """What one pass over the rows adds up."""

    error: float
    held_out_error: float
    primal: float
    """The mean of |Z - φ(X W1)|²."""
    pull_on_w1: Reals
    """Xᵀ times the change that is wanted of X W1: the right-hand side of the W1 step."""


class _Solver:
    """W1 and W2 have their bias as a last row, and `x` ends in a column of ones.

    Z and U, of (rows, hidden), are never held whole. The Z step has the closed form

        Z = φ(X W1) - U + R B,  where  R = Y - (φ(X W1) - U) W2  and  B = (W2ᵀ W2 + λ I)⁻¹ W2ᵀ

    so the next U is R B. Only R (`residuals`) and B (`back`) are kept, and memory beyond the data
    does not grow with the hidden layer's width.
    """

    def __init__(
        self, x: Reals, y: Reals, fitted: Reals, judged: Reals, settings: SolverSettings
    ) -> None:
        """`fitted` and `judged` are each row's share of the objective and of the held-out error."""
        self.x, self.y, self.fitted, self.judged, self.settings = x, y, fitted, judged, settings
        self.ends = y.min(), y.max()
        # A sigmoid is a tanh of half the input and half the output, and is scaled to match.
        self.stretch = 2.0 if settings.activation == "sigmoid" else 1.0
        self.decay = settings.ridge_in / settings.coupling * self.stretch**4
        # The inputs' Gram matrix never changes, so it is factored once.
        self.gram = (x.T @ (x * fitted[:, None])).astype(float)
        diagonal = self.decay + (_DAMPING if settings.dual else 0.0)
        self.factored = scipy.linalg.cho_factor(self.gram + diagonal * np.eye(x.shape[1]))

        rng = np.random.default_rng(settings.seed)
        self.w1 = rng.standard_normal((x.shape[1], settings.hidden), np.float32) * self.stretch / 2
        self.w1[-1] /= 2
        self.w2 = np.zeros((settings.hidden + 1, y.shape[1]), np.float32)
        self.residuals = np.zeros_like(y)
        self.back = np.zeros((y.shape[1], settings.hidden), np.float32)
        self.last_w1, self.velocity = self.w1, np.zeros_like(self.w1)
        self.step_length, self.last_objective = 1.0, np.inf

    def iterate(self, number: int) -> Iteration:
        settings = self.settings
        self._step_w2()
        sums = self._step_z_and_u()
        objective = sums.error + settings.ridge_in * float(np.vdot(self.w1, self.w1))
        objective += settings.ridge_out * float(np.vdot(self.w2[:-1], self.w2[:-1]))
        step = self._step_w1(sums.pull_on_w1, overshot=objective > self.last_objective)
        self.last_objective = objective
        primal = np.sqrt(sums.primal / settings.hidden)
        dual = np.sqrt(np.vdot(step, self.gram @ step) / settings.hidden)
        return Iteration(number, objective, float(primal), float(dual), sums.held_out_error)

    def _step_w2(self) -> None:
        """Ridge regression from the hidden layer to Y, with no penalty on the bias."""
        size, ridge = len(self.w2), self.settings.ridge_out
        if len(self.x) < size / 2:
            # With few rows, the same regression is a far smaller system in the rows' space.
            z, share = self._hidden(slice(None)), self.fitted.astype(float)
            root, z_mean, y_mean = np.sqrt(share)[:, None], share @ z, share @ self.y
            z = (z - z_mean) * root
            w2 = z.T @ np.linalg.solve(z @ z.T + ridge * np.eye(len(z)), (self.y - y_mean) * root)
            self.w2 = np.vstack([w2, y_mean - z_mean @ w2]).astype(np.float32)
            return
        zz, zy = np.zeros((size, size)), np.zeros(self.w2.shape)
        for part in blocks(len(self.x)):
            root = np.sqrt(self.fitted[part, None])
            z = np.hstack([self._hidden(part) * root, root])
            zz += z.T @ z
            zy += z.T @ (self.y[part] * root)
        zz[np.diag_indices(size - 1)] += ridge
        self.w2 = scipy.linalg.cho_solve(scipy.linalg.cho_factor(zz), zy).astype(np.float32)

    def _step_z_and_u(self) -> _Sums:
        settings, w2, bias = self.settings, self.w2[:-1], self.w2[-1]
        back = np.linalg.solve(w2.T @ w2 + settings.coupling * np.eye(w2.shape[1]), w2.T)
        back = back.astype(np.float32)
        last_u_to_y = self.back @ w2
        error = held_out_error = primal = 0.0
        pull_on_w1 = np.zeros(self.w1.shape)
        for part in blocks(len(self.x)):
            x, share = self.x[part], self.fitted[part]
            weighted_sums = x @ self.w1
            active = activate(settings.activation, weighted_sums)
            answer = active @ w2 + bias
            if settings.is_clipped:
                self._relax(part, answer)
            residual = self.y[part] - answer
            squared_errors = _squared_norms(residual)
            error += float(share @ squared_errors)
            held_out_error += float(self.judged[part] @ squared_errors)
            if settings.dual:
                residual += self.residuals[part] @ last_u_to_y
                u = residual @ back
                gap = u - self.residuals[part] @ self.back  # Z - φ(X W1), by which U has grown
                wanted = self._slope(active) * (gap + u)
            else:
                gap = residual @ back
                wanted = self._invert(active + gap) - weighted_sums
            self.residuals[part] = residual
            primal += float(share @ _squared_norms(gap))
            pull_on_w1 += (x * share[:, None]).T @ wanted
        self.back = back
        return _Sums(error, held_out_error, primal, pull_on_w1)

    def _relax(self, part: slice, answer: Reals) -> None:
        """A row that wants an end of the range is content with whatever lies past it."""
        y, (lowest, highest) = self.y[part], self.ends
        np.copyto(y, np.minimum(answer, lowest), where=y <= lowest)
        np.copyto(y, np.maximum(answer, highest), where=y >= highest)

    def _step_w1(self, pull: Reals, overshot: bool) -> Reals:
        """Returns the step. An overshoot drops the momentum, and shortens steps for a while."""
        step: Reals = scipy.linalg.cho_solve(self.factored, pull - self.decay * self.w1)
        self.step_length = min(self.step_length * (_SHORTEN if overshot else _LENGTHEN), 1.0)
        momentum = _MOMENTUM if self.settings.dual and not overshot else 0.0
        step = self.step_length * step + momentum * self.velocity
        self.velocity = step.astype(np.float32)
        self.last_w1, self.w1 = self.w1, self.w1 + self.velocity
        return step

    def _hidden(self, part: slice) -> Reals:
        """What W2 is fitted to: φ(X W1) or, in the paper's form, the last Z."""
        if self.settings.dual:
            return activate(self.settings.activation, self.x[part] @ self.w1)
        active = activate(self.settings.activation, self.x[part] @ self.last_w1)
        return active + self.residuals[part] @ self.back

    def _slope(self, active: Reals) -> Reals | float:
        """φ', over the square of its greatest value, so that a step never overshoots."""
        if self.settings.activation == "linear":
            return 1.0
        return 1 - active**2 if self.settings.activation == "tanh" else 16 * active * (1 - active)

    def _invert(self, z: Reals) -> Reals:
        if self.settings.activation == "linear":
            return z
        centred = z if self.settings.activation == "tanh" else 2 * z - 1
        return self.stretch * np.arctanh(np.clip(centred, -_SATURATED, _SATURATED))
