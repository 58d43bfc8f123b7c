"""A fitted result of statsmodels. It is refitted from its own design matrix, so every resample
has the same levels, knots and centring, and no formula is read again."""

import copy
import inspect
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from bootjack.core.arrays import Floats, Indices
from bootjack.core.errors import InputError
from bootjack.core.lazy import lazy
from bootjack.core.messages import keyword
from bootjack.inputs.arguments import collected
from bootjack.inputs.designs import is_nested
from bootjack.models import glm, robust
from bootjack.models.optimiser import Root
from bootjack.models.outside.adapter import Adapter, are_close, quietly
from bootjack.models.outside.linear import Formula, Linear, Response
from bootjack.models.outside.rows import Drawn, Origin, Rows, codes_of, taken
from bootjack.models.outside.statsmodels_data import StatsmodelsFormula, origin_of
from bootjack.schemes import Block

_NOT_OPTIONS = {"self", "endog", "exog", "missing", "missing_idx", "formula", "model_spec"}
_NOT_OPTIONS |= {"design_info", "n_trials", "cholsigmainv"}
_SERIES = re.compile(r"statsmodels\.(tsa|regression\.(recursive_ls|rolling))|.*\.GLSAR$")
_REARRANGED = re.compile(r"OrdinalGEE|NominalGEE|GLMGam|.*BayesMixedGLM")
_FAMILIES: dict[tuple[str, ...], type[glm.Family]] = {
    ("OLS",): glm.Family,
    ("WLS",): glm.Family,
    ("Logit",): glm.Binomial,
    ("Poisson",): glm.Poisson,
    ("NegativeBinomial", "nb2"): glm.NegativeBinomial,
    ("GLM", "Gaussian", "Identity"): glm.Family,
    ("GLM", "Binomial", "Logit"): glm.Binomial,
    ("GLM", "Poisson", "Log"): glm.Poisson,
    ("GLM", "Gamma", "Log"): glm.Gamma,
}
_LINKS = {
    **dict.fromkeys(("Identity", "OLS", "WLS", "GLS", "RLM", "QuantReg", "MixedLM"), "plain"),
    **dict.fromkeys(("Log", "Poisson", "NegativeBinomial", "NegativeBinomialP"), "log"),
    "GeneralizedPoisson": "log",
    "Logit": "logit",
}
"""By the name of a model or of its link."""
_ERROR_OPTIONS = ("maxlags", "weights_func", "use_correction", "scale")
_L1_OPTIONS = ("alpha", "trim_mode", "size_trim_tol", "auto_trim_tol", "qc_tol", "acc")


class OfStatsmodels(Adapter):
    remedy = (
        "statsmodels does not record every option of a fit, so pass those that you gave it, as in "
        + keyword("fit_options", {"alpha": 0.1, "L1_wt": 0.5})
        + " for a penalty."
    )

    def __init__(
        self,
        result: Any,
        data: Any,
        options: Mapping[str, Any],
        design: Mapping[str, Any],
        in_full: bool,
    ) -> None:
        """A statistic needs each model `in_full`: with its names, formula and standard errors."""
        model = _model_of(result)
        self._class, self._in_full, self._name = type(model), in_full, type(model).__name__
        self.description = f"statsmodels {self._name}"
        origin, read = origin_of(model, collected(data))
        self._formula = formula = None if read is None else StatsmodelsFormula.of(model, read)
        self._options = _model_options(model)
        self._method, self._fit_options = _fit_options(result, in_full)
        if "alpha" in options:
            self._method = "fit_regularized"
        self._fit_options |= options
        self.is_penalised = self._method == "fit_regularized" or "fe_pen" in self._fit_options
        is_plain, is_mixed = self._method == "fit" and not options, self._name == "MixedLM"
        self._start = _start(result) if self._method == "fit" else {}
        # The searches that follow a gradient often fail where a variance is nearly 0.
        self._last_resort = [{"method": "powell"}] * is_mixed
        self._solves_score = is_plain and _solves_score(model, self._fit_options)
        self._levels = _levels(model)
        self._read_dependence(result, origin, design, formula)
        x, y, n = model.data.orig_exog, model.data.orig_endog, origin.n
        y = y if len(y) == n else model.endog
        if self._name == "MNLogit" and np.shape(y)[1:] == (1,):
            y = y.squeeze()
        matrix = np.array(x, np.float64).reshape(n, -1)
        self._x = copy.copy(x) if in_full else matrix
        self._y = copy.copy(y) if in_full or self._name == "OrderedModel" else np.array(y)
        width = matrix.shape[1]
        self._columns = columns = [str(c) for c in getattr(x, "columns", model.exog_names[:width])]
        self._terms = _names(result, columns)
        self._size, self._is_bare = np.size(result.params), not hasattr(result, "_results")
        names = ("param_names", "exog_re_names", "exog_re_names_full") * is_mixed
        self._attributes = {name: getattr(model.data, name) for name in names}
        if self._name in ("PHReg", "OrderedModel") or self._name.startswith("Conditional"):
            matrix, columns = np.column_stack([matrix, np.ones(n)]), [*columns, ""]
        elif in_full and self._terms[:width] == columns and not is_mixed:
            self.equivalents = _equivalents if self._method == "fit" else None
        offsets = [v for k in ("offset", "exposure") if (v := getattr(model, k, None)) is not None]
        self.linear = Linear(
            matrix,
            columns,
            _response(result, self.rows.is_spelled_out) if is_plain else None,
            link := _link(model),
            np.zeros(n) + sum(offsets) if offsets else None,
            getattr(model, "n_trials", None),
            formula,
        )
        is_count = link == "log" and not {"Gamma", "Gaussian", "Binomial"} & {*_kind(model)}
        if self._name == "PHReg" or is_count or link == "logit":
            self.name = "poisson" if is_count else "binomial" if link else "cox"

    def _read_dependence(
        self, result: Any, origin: Origin, design: Mapping[str, Any], formula: Formula | None
    ) -> None:
        model, kind = result.model, str(getattr(result, "cov_type", "")).lower()
        if kind.startswith(("hac-", "nw")) and design["cluster"] is None:
            raise InputError(
                "The model's standard errors are for a panel, whose rows depend on each other. "
                "Name its units with " + keyword("cluster") + "."
            )
        self.scheme = Block() if kind == "hac" else None
        labels = getattr(model, "groups", None)
        if labels is None and kind == "cluster":
            labels = result.cov_kwds["groups"]
        self._groups = groups = None
        if labels is not None and np.size(labels) == origin.n:
            self._groups = groups = codes_of(np.ravel(labels))
        elif labels is not None and design["cluster"] is None:
            crossed = np.asarray(labels)
            design = {
                **design,
                "cluster": [*(crossed if crossed.shape[1] == origin.n else crossed.T)],
            }
        strata, counts = self._options.get("strata"), self._options.get("freq_weights")
        self.rows = Rows(
            origin,
            design,
            formula.covariates if formula else None,
            groups,
            None if strata is None else codes_of(strata),
            None if counts is None or np.all(counts == 1) else np.asarray(counts, np.float64),
        )
        units = self.rows.sample.design.units()
        if groups is not None and "groups" in self._options and not is_nested(groups, units):
            raise InputError(
                "Some of the model's groups lie in several clusters. Leave out "
                + keyword("cluster")
                + ", or name one that holds whole groups."
            )

    def fit(self, drawn: Drawn, without: Collection[str] = ()) -> tuple[Any, bool]:
        asked = dict(self._fit_options)
        if drawn.groups is not None and asked.get("cov_type", "").lower() == "cluster":
            asked["cov_kwds"] = asked.get("cov_kwds", {}) | {"groups": drawn.groups}
        if drawn.groups is not None and self._name == "PHReg" and self._in_full:
            asked["groups"] = drawn.groups
        if without and self.equivalents:
            without = ()
            if asked.get("method") == "newton":  # which cannot invert a singular matrix
                asked |= {"method": "bfgs", "maxiter": 1000, "gtol": 1e-6}
                asked.pop("tol", None)
        searches = [self._start, {}] if self._start and not without else [{}]
        for search in searches + self._last_resort:
            with quietly() as caught:
                result = getattr(self._model(drawn, without), self._method)(**search | asked)
            stopped = any(w.category.__name__ == "IterationLimitWarning" for w in caught)
            if has_converged := _has_converged(result, asked) and not stopped:
                break
        return getattr(result, "_results", result) if self._is_bare else result, has_converged

    def _model(self, drawn: Drawn, without: Collection[str] = ()) -> Any:
        rows = drawn.rows
        options = taken(self._options, self.rows.origin.n, rows)
        options |= {k: copy.deepcopy(options[k]) for k in ("family", "cov_struct") if k in options}
        own = {"freq_weights": drawn.frequencies, "strata": drawn.matched, "groups": drawn.groups}
        options |= {k: v for k, v in own.items() if v is not None and k in options}
        if parts := options.get("exog_vc"):  # they have a matrix for each group
            assert self._groups is not None
            order = self._groups[rows[np.unique(options["groups"], return_index=True)[1]]]
            picked = (
                [[v[k] for k in order] for v in part] for part in (parts.colnames, parts.mats)
            )
            options["exog_vc"] = type(parts)(parts.names, *picked)
        x, y = (_rows_of(part, rows) for part in (self._x, self._y))
        if without:
            x = x[:, [name not in without for name in self._columns]]
        model = self._class(y, x, **options)
        if _levels(model) != self._levels:
            raise ValueError("a level of the response is absent")
        if self._in_full:
            for name, value in self._attributes.items():
                setattr(model.data, name, value)
            if self._formula:
                self._formula.restore(model, rows)
        return model

    def solve(self, drawn: Drawn) -> Floats | None:
        """A `fit` also searches along each step, and computes a Hessian at each."""
        if not self._root:
            return None
        model = self._scoring(drawn)
        if self._name != "MixedLM":
            return self._root.of_resample(model.score, model.hessian)
        # Its score is that of the variances, with the best fixed effects for them.
        if (point := self._root.of_resample(model.score)) is None:
            return None
        found = self._start["start_params"].from_packed(point, model.k_fe, model.k_re, True, False)
        effects, is_singular = model.get_fe_params(found.cov_re, found.vcomp)
        return None if is_singular else np.asarray(effects)

    @lazy
    def _root(self) -> Root | None:
        if not (self._solves_score and self._start):
            return None
        start = self._start["start_params"]
        point = start.get_packed(True, False) if self._name == "MixedLM" else start
        return Root.at(point, self._scoring(self.rows.drawn()).score)

    def _scoring(self, drawn: Drawn) -> Any:
        model = self._model(drawn)
        if self._name == "MixedLM":  # its `fit` would set these
            vars(model).update(reml=self._fit_options["reml"], cov_pen=None, _freepat=None)
        return model

    def start_afresh(self) -> bool:
        """A model that did not converge is reproduced only by its own search."""
        had_more, self._start, self._last_resort = bool(self._start or self._last_resort), {}, []
        return had_more

    def coefficients(self, model: Any, without: Collection[str] = ()) -> dict[str, float]:
        names = (name for name in self._terms if name not in without)
        return dict(zip(names, np.ravel(model.params, "F").tolist(), strict=False))

    def covariance(self, model: Any) -> Floats | None:
        with quietly(), suppress(Exception):  # a penalised fit has none
            return np.array(model.cov_params()).reshape(self._size, self._size)
        return None

    def reproduces(self, model: Any, refitted: Any) -> bool:
        theirs, ours = (np.ravel(own.params, "F") for own in (model, refitted))
        return are_close(theirs, ours, self.covariance(model))


def _equivalents(result: Any, directions: Floats) -> list[Any]:
    bare, others = getattr(result, "_results", result), []
    step = np.zeros(len(bare.params))
    sizes = np.sqrt(2.0 + np.arange(len(directions))) / np.abs(directions).max(axis=1)
    step[: directions.shape[1]] = sizes @ directions * (1.0 + np.abs(bare.params).max())
    for sign in (-1.0, 1.0):
        other = copy.copy(bare)
        other.params, other._cache = bare.params + sign * step, {}
        for name in ("normalized_cov_params", "cov_params_default", "cov_robust", "cov_naive"):
            if (matrix := getattr(bare, name, None)) is not None:
                setattr(other, name, matrix + np.outer(step, step))
        others.append(other if bare is result else type(result)(other))
    return others


def _rows_of(part: Any, rows: Indices) -> Any:
    return part.take(rows).reset_index(drop=True) if hasattr(part, "iloc") else part[rows]


def _model_of(result: Any) -> Any:
    if not hasattr(result, "params") or not hasattr(result, "model"):
        raise InputError("The model has not been fitted. Pass the result of its fit().")
    model = result.model
    name = type(model).__name__
    if _SERIES.match(f"{type(model).__module__}.{name}") or np.ndim(getattr(model, "sigma", 0)) > 1:
        raise InputError(
            f"This {name} ties each row to others, so it cannot be refitted to drawn rows. For a "
            "time series, give `bootstrap` a function that fits it, and the Block scheme."
        )
    if _REARRANGED.fullmatch(name):
        raise InputError(
            f"A {name} does not keep its data as rows that can be drawn. Give `bootstrap` the "
            "frame, and a function that fits the model to it."
        )
    if getattr(model, "exog", None) is None:
        raise InputError(
            f"This {name} holds no covariates, as after remove_data(). Fit it again, with at least "
            "a constant."
        )
    return model


def _model_options(model: Any) -> dict[str, Any]:
    """statsmodels' own list leaves out a few, such as the norm of a robust regression."""
    wanted = inspect.signature(type(model).__init__).parameters
    options = {name: getattr(model, name, None) for name in wanted} | model._get_init_kwds()
    options = {k: v for k, v in options.items() if v is not None and k not in _NOT_OPTIONS}
    if "check_rank" in wanted:
        options["check_rank"] = False  # that is known before each fit
    if "cov_struct" in options:
        options["cov_struct"] = copy.copy(model.cov_struct)
        options["cov_struct"].model = None
        options.pop("freq_weights", None)
    if "constraint" in options:
        options["constraint"] = model.constraint.lhs, model.constraint.rhs
    return {name: copy.copy(value) for name, value in options.items()}


def _fit_options(result: Any, in_full: bool) -> tuple[str, dict[str, Any]]:
    """The method that made the result, and those of its options that the result records."""
    model, settings = result.model, getattr(result, "mle_settings", None) or {}
    wanted = inspect.signature(model.fit).parameters
    options = {k: settings[k] for k in ("maxiter", "tol", "gtol") if k in settings}
    if "optimizer" in settings:
        options["method"] = settings["optimizer"]
    if "disp" in wanted:
        options["disp"] = False
    if str(settings.get("optimizer")).startswith("l1"):
        return "fit_regularized", options | {k: settings[k] for k in _L1_OPTIONS if k in settings}
    if type(getattr(result, "_results", result)).__name__ == "RegularizedResults":
        return "fit_regularized", {}
    if "callback" in wanted:
        options["callback"] = _nothing  # its own only warns, and takes a fifth of the time
    recorded = {
        **{k: getattr(result, k, None) for k in ("q", "reml", "cov_pen", "ctol", "params_niter")},
        **{k: getattr(result, k, None) for k in ("maxiter", "first_dep_update")},
        **getattr(result, "fit_options", {}),
        "free": getattr(result, "freepat", None),
        "fe_pen": getattr(model, "fe_pen", None),
        "scale": getattr(model, "scaletype", None),
    }
    options |= {k: v for k, v in recorded.items() if k in wanted and v is not None}
    if options.get("scale_est") == "fixed":
        options |= {"scale_est": "mad", "start_scale": result.scale, "update_scale": False}
    kind = getattr(result, "cov_type", "nonrobust")
    if in_full and kind != "nonrobust" and not kind.startswith(("hac-", "nw")):
        options["cov_type"] = kind
        if kind.lower().startswith(("hac", "cluster", "fixed")):
            options["cov_kwds"] = {k: v for k, v in result.cov_kwds.items() if k in _ERROR_OPTIONS}
    if in_full and "use_t" in wanted:
        options["use_t"] = result.use_t
    if (constraints := getattr(result, "constraints", None)) is not None:
        return "fit_constrained", {"constraints": (constraints.coefs, constraints.constants)}
    return "fit", options


def _nothing(*arguments: Any) -> None:
    return


def _start(result: Any) -> dict[str, Any]:
    """The estimates, for the models whose search they shorten without changing where it ends."""
    model = result.model
    if hasattr(result, "params_object"):  # a variance that starts near 0 would stay there
        sizes = [*np.linalg.eigvalsh(np.asarray(result.cov_re)), *result.vcomp]
        is_inside = min(sizes) > 1e-3 * max(*sizes, result.scale)
        return {"start_params": copy.deepcopy(result.params_object)} if is_inside else {}
    if hasattr(model, "family") or hasattr(result, "mle_settings") or hasattr(model, "ties"):
        is_reduced = getattr(model, "constraint", None) is not None
        return {} if is_reduced else {"start_params": np.ravel(result.params, "F").copy()}
    return {}


def _solves_score(model: Any, fit_options: Mapping[str, Any]) -> bool:
    """Whether its fit looks for the root of its score, and wherever that may be."""
    family = getattr(model, "family", None)
    if family and not isinstance(family.link, tuple(family.safe_links)):
        return False  # the root may have impossible means, such as a negative count
    is_held = hasattr(model, "_transparams") or not getattr(model, "use_sqrt", True)
    has_more = hasattr(model, "cov_struct") or fit_options.keys() & {"free", "cov_pen", "fe_pen"}
    return type(model).__module__.startswith("statsmodels") and not (is_held or has_more)


def _levels(model: Any) -> Any:
    """Of a response in categories."""
    return getattr(model, "J", getattr(model, "k_levels", None))


def _has_converged(result: Any, asked: Mapping[str, Any]) -> bool:
    if hasattr(result.model, "M"):
        return bool(result.fit_history["iteration"] < asked.get("maxiter", 50))
    # A GLM that overshoots has its means clipped, so its deviance stops changing far from the best.
    deviances = getattr(result, "fit_history", {}).get("deviance", [])[2:]
    if deviances and result.scale == 1 and deviances[-1] > 2.0 * min(deviances) + 1.0:
        return False
    reported = getattr(result, "mle_retvals", None) or {}
    return bool(getattr(result, "converged", reported.get("converged", True)))


def _names(result: Any, columns: list[str]) -> list[str]:
    """Of a mixed model, those of the fixed effects: its other parameters are not its variances."""
    if hasattr(result, "fe_params"):
        return columns
    if np.ndim(result.params) == 2:
        levels = [*result.model._ynames_map.values()][1:]
        return [f"{level}: {name}" for level in levels for name in columns]
    names = getattr(result.params, "index", result.model.exog_names)
    return [*map(str, names), *(f"parameter {k}" for k in range(len(names), len(result.params)))]


def _kind(model: Any) -> tuple[str, ...]:
    name = type(model).__name__
    if name in ("GLM", "GEE"):
        return name, type(model.family).__name__, type(model.family.link).__name__.title()
    return (name, model.loglike_method) if name == "NegativeBinomial" else (name,)


def _response(result: Any, is_spelled_out: bool) -> Response | None:
    model, kind = result.model, _kind(result.model)
    family = _FAMILIES[kind]() if kind in _FAMILIES else None
    if kind == ("QuantReg",):
        family = robust.Quantile(float(result.q))
    if kind == ("RLM",) and result.fit_options["scale_est"] == "mad":
        family = robust.Huber(float(model.M.t)) if type(model.M).__name__ == "HuberT" else None
    if family is None or not type(model).__module__.startswith("statsmodels"):
        return None
    weights = model.weights if kind == ("WLS",) else None
    if kind[0] == "GLM":
        weights = model.var_weights * model.n_trials * (1 if is_spelled_out else model.freq_weights)
    return Response(family, str(model.endog_names), np.array(model.endog, np.float64), weights)


def _link(model: Any) -> Any:
    kind = _kind(model)
    if kind[0] in ("GLM", "GEE"):
        return _LINKS.get(kind[-1], model.family.link.inverse)
    return model.link.inverse if kind == ("Probit",) else _LINKS.get(kind[0])
