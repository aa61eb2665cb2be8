"""A trial fit, the form of its kernel, and the error that it is expected to make on new samples."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from .._statistics import correlation_time
from ._derived import Bend, count_directions
from ._fitting import KernelFit
from ._posterior import Posterior
from ._problem import Observations

# Leaving samples out refits the weights but not the choice of indicators, which has seen them. That choice is
# worth about this many further parameters for each one that is fitted.
CHOSEN_FREELY = 2.0  # a knot of an adaptive spline costs three in all (Friedman, 1991)
# Under a tuned ridge, any sufficient set of indicators gives nearly the same function.
CHOSEN_UNDER_RIDGE = 0.25
# An entry of a direction: leaving samples out takes it as linear, but it was searched from afar.
SEARCHED = 0.5
# Of the outputs' variance. In fainter noise the signal pins the directions down, and that charge fades.
FAINT_NOISE = 0.01
UNDER_PRIOR = 0.5  # of a parameter: what a width is worth
# Of log P. The best of P independent products would gain all of that, but products share their inputs.
AMONG_PRODUCTS = 0.5
# A bare plane has passed no noise test. With this its slopes need chi-squared over 10, about as a first knot does.
UNTESTED_SLOPE = 4.0
BY_CHANCE = 1e-4  # slopes that noise gives less often than this are charged nothing
BY_NOISE = 5.0  # standard deviations: the most that a bump which was picked for its sample's noise takes up
MOST_OPTIMISM = 3.0  # of that exponent: a residual that is correlated for longer is a clean fit's, not noise
AS_EXACT = 1e-14  # errors below this differ by rounding, so the smaller model wins
WORST = 0.02  # the share of the samples that may be wild
LEAST_UNEXPLAINED = 1e-6  # one minus a leverage is rounding below this


@dataclass(frozen=True)
class Smooth:
    """A kernel with tuned widths, and a plane, over the inputs that are `kept` and the `derived` ones."""

    kept: list[int]
    derived: tuple[np.ndarray, ...] = ()
    shape: str = "rbf"
    ripple: tuple[int, float] | None = None  # an input and a period, whose amplitude varies unless "additive"

    @property
    def tuned(self) -> int:
        """Its amplitude and widths, and the centre and width of each step."""
        steps = sum(row[-1] == Bend.TANH for row in self.derived)
        return 1 + 2 * steps + (len(self.kept) + len(self.derived)) * (2 if self.ripple else 1)

    def columns(self, inputs: int) -> list[int]:
        return [*self.kept, *range(inputs, inputs + len(self.derived))]

    def formula(self, inputs: int) -> str:
        on = "" if len(self.kept) == inputs else f"({', '.join(map(str, self.columns(inputs)))})"
        wave = "periodic({}, period={:.9g})".format(*self.ripple) if self.ripple else ""
        if wave:
            wave += " + " if self.shape == "additive" else f" * rbf{on} + "
        return f"{wave}{self.shape}{on} + linear{on}"


@dataclass
class TrialFit:
    """`stretch` successive samples are left out together.

    `error` is the expected mean squared error, of standardised outputs, and `typical_error` the median.
    """

    fit: KernelFit
    data: Observations
    stretch: int
    form: Smooth | None = None  # None for piecewise-linear terms
    directions: np.ndarray | None = None  # the columns that fitted directions add to `basis`

    def __post_init__(self) -> None:
        self.posterior = Posterior(self.fit.expansion, self.fit.ridge, self.data, self.fit.smoothing)
        self.residual, self.basis = self.posterior.residual, self.posterior.basis
        if self.directions is not None:
            beyond = self.directions - self.basis @ (self.basis.T @ self.directions)
            self.basis = np.hstack([self.basis, beyond])
        self.parameters = float(np.vdot(self.basis, self.basis))
        self.left_out_alone = self._left_out(1)
        self.typical_error = float(np.median(np.square(self.left_out_alone).sum(axis=1)))
        # Akaike's factor exp(2 p / n), for what was chosen with every sample in view.
        chosen = CHOSEN_UNDER_RIDGE * self.parameters + self._choices()
        if self.stretch == 1:  # a sample's neighbours in time may share its noise, and then stand in for it
            chosen += (correlation_time(self.residual) - 1) * (self.parameters + chosen)
        self.error = self._validated() * np.exp(min(2 * chosen / len(self.residual), MOST_OPTIMISM))

    def _choices(self) -> float:
        """What the knots or the widths are worth, in parameters."""
        if self.form is None:
            knots = self.fit.indicators - count_directions(self.fit.expansion.derived)
            entries = 0.0 if self.directions is None else np.vdot(self.directions, self.directions)
            entries *= min(self._unexplained() / FAINT_NOISE, 1.0)
            return knots * (CHOSEN_FREELY + AMONG_PRODUCTS * np.log(len(self.fit.ridge))) + SEARCHED * entries
        if not self.fit.indicators:
            return 0.0 if self._clear_slopes() else UNTESTED_SLOPE * (self.parameters - 1)
        return UNDER_PRIOR * self.form.tuned

    def _unexplained(self) -> float:
        """The share of the outputs' variance that the fit leaves."""
        return float(np.square(self.residual).mean() / self.data.weights.mean() + AS_EXACT)

    def _clear_slopes(self) -> bool:
        """Whether a plane passes the likelihood ratio test against a constant."""
        samples = (len(self.residual) - self.parameters) / correlation_time(self.residual)
        return bool(-samples * np.log(self._unexplained()) > chdtri(max(self.parameters - 1, 1), BY_CHANCE))

    def _left_out(self, stretch: int) -> np.ndarray:
        """The residuals of fits without each stretch B of samples: (I - Q_B Q_B^T)^-1 r_B."""
        Q, r = (np.pad(a, ((0, -len(a) % stretch), (0, 0))) for a in (self.basis, self.residual))
        Q, r = (a.reshape(-1, stretch, a.shape[1]) for a in (Q, r))
        unexplained = (1 + LEAST_UNEXPLAINED) * np.eye(stretch) - Q @ Q.mT

        def solved() -> np.ndarray:
            left_out = r / unexplained if stretch == 1 else np.linalg.solve(unexplained, r)
            return left_out.reshape(-1, r.shape[2])[: len(self.residual)]

        plain = solved()
        if not self.form:
            return plain
        self._drop_own_bumps(Q, r, unexplained, np.sqrt(np.square(plain).mean(axis=0)))
        return max(plain, solved(), key=np.linalg.norm)

    def _drop_own_bumps(
        self, Q: np.ndarray, r: np.ndarray, unexplained: np.ndarray, noise: np.ndarray
    ) -> None:
        """Change each stretch's `r` and `unexplained` to those of a model without the bumps that are centred in it.

        Such a bump must go with its sample, whereas a ramp's knot would just move to a neighbour. What it gains
        beyond the size of the noise is signal, which a bump on another sample would catch as well.
        """
        terms = np.flatnonzero(self.fit.samples >= 0)
        terms = terms[np.argsort(self.fit.samples[terms])]
        owners, starts, counts = np.unique(self.fit.samples[terms] // Q.shape[1], True, return_counts=True)
        for count in np.unique(counts):  # stretches with as many bumps are done together
            blocks, own = owners[counts == count], terms[starts[counts == count, None] + np.arange(count)]
            # Holding these weights at zero removes the directions U of the whitened weights, which had the values z.
            U, triangle = np.linalg.qr(self.posterior.inverse_root[1 + own].mT)
            z = np.linalg.solve(triangle.mT, self.fit.expansion.weights[own] / self.posterior.spread)
            lost = Q[blocks] @ U
            r[blocks] += lost @ z.clip(-BY_NOISE * noise, BY_NOISE * noise)
            unexplained[blocks] += lost @ lost.mT

    def unspoilt_residual(self) -> np.ndarray:
        """`left_out_alone`, in the outputs' units, of a fit without the few worst samples S, which spoil their
        neighbours' too: r + Q Q_S^T (I - Q_S Q_S^T)^-1 r_S.
        """
        Q, r = self.basis, self.residual
        worst = np.argsort(-np.square(self.left_out_alone).sum(axis=1))[: int(WORST * len(r)) + 1]
        unexplained = (1 + LEAST_UNEXPLAINED) * np.eye(len(worst)) - Q[worst] @ Q[worst].T
        without = r + Q @ (Q[worst].T @ np.linalg.solve(unexplained, r[worst]))
        others = np.delete(np.arange(len(r)), worst)
        without[others] /= np.maximum(1 - np.vecdot(Q, Q)[others, None], LEAST_UNEXPLAINED)
        return without * self.posterior.spread / self.posterior.root_weights

    def _validated(self) -> float:
        """The mean squared error of the samples left out.

        On a path, a few stretches lie where it never returns, and their errors are luck. A geometric mean over
        the stretches keeps them from deciding.
        """
        squares = (
            np.square(self._left_out(self.stretch) if self.stretch > 1 else self.left_out_alone).mean(axis=1)
            / self.data.weights.mean()
            + AS_EXACT
        )
        if self.stretch == 1:
            return float(squares.mean())
        means = squares[: len(squares) // self.stretch * self.stretch].reshape(-1, self.stretch).mean(axis=1)
        return float(np.exp(np.log(means).mean()))
