"""A fitter of lifelines. A regression is refitted from its own design matrix, so every resample
has the same levels and knots."""

import copy
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bootjack.core.arrays import Floats
from bootjack.core.errors import InputError
from bootjack.core.lazy import lazy
from bootjack.core.messages import keyword
from bootjack.inputs.arguments import collected
from bootjack.models.optimiser import Root, Score
from bootjack.models.outside.adapter import Adapter, are_close, quietly
from bootjack.models.outside.linear import Linear
from bootjack.models.outside.rows import Drawn, Origin, Rows, as_pandas, codes_of
from bootjack.models.outside.survival import CoxScore, LifetimeScore

_METHODS = {"LEFT": "fit_left_censoring", "INTERVAL": "fit_interval_censoring"}
_ARRAYS = ("durations", "lower_bound", "upper_bound", "event_observed", "entry", "weights")


class _OfLifelines(Adapter):
    remedy = "Pass the frame that it was fitted to, and any options of that fit in `fit_options`."

    def __init__(self, model: Any, options: Mapping[str, Any]) -> None:
        self._class, self._options = type(model), dict(options)
        self.description = f"lifelines {self._class.__name__}"
        settings = inspect.signature(self._class.__init__).parameters
        self._settings = {k: getattr(model, k) for k in settings if k in vars(model)}
        self._method = _METHODS.get(getattr(model._censoring_type, "name", ""), "fit")
        self._wanted = list(inspect.signature(getattr(model, self._method)).parameters)
        self.name = "cox" if self._class.__name__.startswith("Cox") else "fitted"
        self.is_penalised = bool(np.any(self._settings.get("penalizer", 0)))

    def _fitted(self, **arguments: Any) -> tuple[Any, bool]:
        with quietly() as caught:
            model = self._class(**copy.deepcopy(self._settings))
            getattr(model, self._method)(**arguments | self._options)
        # Its other warnings of that class are about the data, and come before the fit.
        return model, not any(str(w.message).startswith("Newton-R") for w in caught)

    def coefficients(self, model: Any, without: Collection[str] = ()) -> dict[str, float]:
        if not hasattr(model, "params_"):
            raise InputError(
                f"A {self._class.__name__} has no coefficients. Say what to read from each fit "
                "with " + keyword("statistic") + ", such as lambda model: model.predict(365)."
            )
        return self._named(model.params_)

    def _named(self, values: Any) -> dict[str, float]:
        return {": ".join(np.ravel(key).astype(str)): value for key, value in values.items()}

    def covariance(self, model: Any) -> Floats | None:
        """Its matrix is not the robust one, so that lends only its correlations."""
        if not hasattr(model, "variance_matrix_"):
            return None
        places = self._named(pd.Series(range(len(model.params_)), model.params_.index))
        order = np.array([*places.values()], np.intp)
        matrix = np.asarray(model.variance_matrix_)[np.ix_(order, order)]
        factors = model.summary["se(coef)"].loc[model.params_.index].to_numpy()[order]
        factors = factors / np.sqrt(matrix.diagonal())
        return np.asarray(matrix * factors * factors[:, None])

    def reproduces(self, model: Any, refitted: Any) -> bool:
        if not hasattr(model, "params_"):
            name = "hazards_" if hasattr(model, "hazards_") else "event_table"
            return are_close(getattr(model, name), getattr(refitted, name))
        theirs, ours = self.coefficients(model), self.coefficients(refitted)
        errors = self.covariance(model)
        return [*theirs] == [*ours] and are_close([*theirs.values()], [*ours.values()], errors)


class OfCurve(_OfLifelines):
    """A fitter without covariates, such as Kaplan and Meier's. It keeps its own rows."""

    def __init__(
        self, model: Any, data: Any, options: Mapping[str, Any], design: Mapping[str, Any]
    ) -> None:
        super().__init__(model, options)
        arrays = {name: getattr(model, name, None) for name in self._wanted if name in _ARRAYS}
        self._arrays = {name: np.array(v) for name, v in arrays.items() if v is not None}
        for name in {"timeline", "label"}.intersection(self._wanted):
            self._options.setdefault(name, getattr(model, name, None))
        weights = self._arrays.get("weights", np.ones(1)).astype(np.float64)
        origin = Origin(len(model.event_observed), data)
        self.rows = Rows(origin, design, frequencies=weights if (weights != 1).any() else None)

    def fit(self, drawn: Drawn, without: Collection[str] = ()) -> tuple[Any, bool]:
        arrays = {name: values[drawn.rows] for name, values in self._arrays.items()}
        counts = {} if drawn.frequencies is None else {"weights": drawn.frequencies}
        return self._fitted(**arrays | counts)


class OfRegression(_OfLifelines):
    def __init__(
        self, model: Any, data: Any, options: Mapping[str, Any], design: Mapping[str, Any]
    ) -> None:
        super().__init__(model, options)
        if data is None:
            raise InputError("A lifelines regression does not keep its rows. Pass its frame too.")
        frame, self._mappings = as_pandas(collected(data)), model.regressors
        origin = Origin(len(frame), frame, frame.index)
        if not frame.index.is_unique:
            self.remedy += " lifelines mixes up rows that share a label, so reset the index first."
        roles = (name for name in self._wanted if name.endswith("_col") or name == "strata")
        self._roles = {k: v for k in roles if (v := getattr(model, k, None)) is not None}
        if self._roles.get("event_col") == "E_lifelines_added":  # its own, for interval censoring
            del self._roles["event_col"]
        strata = np.ravel(np.array(self._roles.get("strata", []), object)).tolist()
        names = [*strata, *(v for k, v in self._roles.items() if k != "strata")]
        frame = frame.reset_index(drop=True)
        try:
            with quietly():
                designs = self._mappings.transform_df(frame.copy())
            self._table = frame[list(dict.fromkeys(names))].copy()
        except Exception as error:
            raise InputError(
                f"The model's columns cannot be read from the data ({error}). " + self.remedy
            ) from error
        self._is_cox = self.name == "cox"
        self._columns = {k: list(designs[k].columns) for k in self._mappings.keys()}  # noqa: SIM118
        for key, own in self._columns.items():
            self._table[own] = designs[key]
        self._read_design()
        self._start, self._estimate = {}, np.ravel(getattr(model, "params_", ())).copy()
        # Its penalty sharpens with each step, so a penalised fit depends on where it starts.
        if self._is_cox and not self.is_penalised and model.params_.index.nlevels == 1:
            self._start = {"initial_point": (model.params_ * model._norm_std).to_numpy()}
        if "robust" in self._wanted:
            self._options.setdefault("robust", model.robust)
        self._read_dependence(origin, design, strata, getattr(model, "robust", False))
        self._score = None if options or self.is_penalised else self._score_of(designs)

    def _read_design(self) -> None:
        """A fit does not fail where a level is absent: its coefficient stays where it started."""
        blocks = [(k, own) for k, own in self._columns.items() if own != ["Intercept"]]
        pairs = [(k, c) for k, own in blocks for c in own if not self._is_cox or c != "Intercept"]
        x = self._table[[c for _, c in pairs]].to_numpy(np.float64)
        names = [self._term(*pair) for pair in pairs]
        if self._is_cox:
            x, names = np.column_stack([x, np.ones(len(x))]), [*names, ""]
        self.linear = Linear(x, names) if names else None

    def _term(self, parameter: str, column: Any) -> str:
        return str(column) if self._is_cox else f"{parameter}: {column}"

    def _read_dependence(
        self, origin: Origin, design: Mapping[str, Any], strata: list[Any], is_robust: bool
    ) -> None:
        table, roles = self._table, self._roles
        ids, counts = roles.get("cluster_col", roles.get("id_col")), roles.get("weights_col")
        if "start_col" in roles and ids is None and design["cluster"] is None:
            raise InputError(
                "Each subject has several rows, and the model does not say whose they are. Name "
                "the column of subjects with " + keyword("cluster") + "."
            )
        self._redrawn = counts, ids, next(iter(strata), None)
        self._strata = table.groupby(strata, observed=True).ngroup().to_numpy() if strata else None
        groups = None if ids is None else codes_of(table[ids])
        # lifelines takes weights as counts, unless it is asked for robust standard errors.
        frequencies = None if counts is None or is_robust else table[counts].to_numpy(np.float64)
        self.rows = Rows(origin, design, None, groups, self._strata, frequencies)

    def fit(self, drawn: Drawn, without: Collection[str] = ()) -> tuple[Any, bool]:
        table = self._table.take(drawn.rows).reset_index(drop=True)
        for name, values in zip(self._redrawn, drawn[1:], strict=True):
            if values is not None:
                table[name] = values
        start = {} if without else copy.deepcopy(self._start)
        model, has_converged = self._fitted(
            df=table, **self._roles, **start, **self._regressors(table, without)
        )
        if not without:  # so that it predicts for new rows as the user's model does
            vars(model).get("_model", model).regressors = self._mappings
        return model, has_converged

    def solve(self, drawn: Drawn) -> Floats | None:
        """lifelines' fit starts from far away, and builds many tables that are never read."""
        return self._root.of_resample(self._score(drawn)) if self._root and self._score else None

    @lazy
    def _root(self) -> Root | None:
        return Root.at(self._estimate, self._score(self.rows.drawn())) if self._score else None

    def _score_of(self, designs: Any) -> Callable[[Drawn], Score] | None:
        if not (self._start or "ancillary" in self._wanted):
            return None
        table, roles = self._table, self._roles

        def column(default: Any, *names: str) -> Floats:
            own = (table[roles[name]].to_numpy(np.float64) for name in names if name in roles)
            return next(own, np.full(len(table), default, np.float64))

        x = {key: designs[key].to_numpy(np.float64) for key in self._columns}
        lower = column(0, "duration_col", "stop_col", "lower_bound_col")
        upper = column(lower, "upper_bound_col")
        events, weights = column(lower == upper, "event_col") != 0, column(1, "weights_col")
        if self._start:
            times = np.array([column(-np.inf, "entry_col", "start_col"), lower])
            return CoxScore(x["beta_"], times, events, weights, self._strata)
        censoring = self._method.removeprefix("fit_").replace("fit", "right_censoring")
        likelihood = getattr(self._class(**self._settings), "_log_likelihood_" + censoring)
        times = np.array([column(0, "entry_col"), lower, np.minimum(upper, 1e25)])
        return LifetimeScore(likelihood, x, times, events, weights)

    def _regressors(self, table: Any, without: Collection[str]) -> dict[str, Any]:
        """The columns keep the model's order, since it predicts by their positions."""
        given: dict[str, Any] = {}
        for key, own in self._columns.items():
            own = [c for c in own if self._term(key, c) not in without]
            others = [c for c in own if c != "Intercept"]
            if "Intercept" in own[:1] or (not self._is_cox and own == others):
                given[key] = " + ".join([str(int(own != others)), *(f"`{c}`" for c in others)])
            else:  # lifelines puts the intercept last
                given[key] = others
        if "regressors" in self._wanted:
            return {"regressors": given}
        if "ancillary" not in self._wanted:
            return {"formula": given["beta_"]}
        primary, second = given.values()
        return {
            "formula": primary,
            "ancillary": second if isinstance(second, str) else table[second],
        }

    def start_afresh(self) -> bool:
        had_start, self._start = bool(self._start), {}
        return had_start

    def _named(self, values: Any) -> dict[str, float]:
        """The parameters of a Cox model's baseline depend on knots that each fit places anew."""
        if self._is_cox and values.index.nlevels > 1:
            values = values["beta_"].drop("Intercept", errors="ignore")
        return super()._named(values)


def adapter_of(
    model: Any, data: Any, options: Mapping[str, Any], design: Mapping[str, Any]
) -> Adapter:
    if isinstance(model, type) or not hasattr(model, "event_observed"):
        raise InputError("The model has not been fitted. Call its fit() first.")
    if type(model).__name__ == "AalenJohansenFitter":
        raise InputError(
            "An AalenJohansenFitter does not keep the competing events. Give `bootstrap` the "
            "frame, and a function that fits the model to it."
        )
    return (OfRegression if hasattr(model, "regressors") else OfCurve)(model, data, options, design)
