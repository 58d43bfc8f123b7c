"""A scikit-learn estimator or pipeline, all of which is fitted again to each resample."""

import copy
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from typing import Any, cast

import numpy as np
from joblib import parallel_config
from sklearn import config_context
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from bootjack.core.arrays import Floats, Indices
from bootjack.core.errors import InputError
from bootjack.core.messages import keyword
from bootjack.core.portable import Portable
from bootjack.core.resamples import Resamples
from bootjack.inputs.arguments import adopt, collected, column_names, require_aligned
from bootjack.models import glm
from bootjack.models.model import Fits
from bootjack.models.outside.adapter import Adapter, fitted_to_all, quietly
from bootjack.models.outside.linear import Linear, Response, with_numbers
from bootjack.models.outside.refits import Refits
from bootjack.models.outside.rows import Drawn, Origin, Rows, taken
from bootjack.models.standardised import AnyPredictor, Predictor

_FAMILIES: dict[str, type[glm.Family]] = {
    "LinearRegression": glm.Family,
    "LogisticRegression": glm.Binomial,
    "PoissonRegressor": glm.Poisson,
    "GammaRegressor": glm.Gamma,
}
_WRAPPERS = {"SelectFromModel": "estimator", "TransformedTargetRegressor": "regressor"}
_RESPONSES = ("decision_function", "predict_proba", "predict", "transform")


class OfSklearn(Adapter):
    remedy = (
        "Pass the rows that it was fitted to, and any further arguments of its fit, as in "
        "fit_options={'sample_weight': weights}."
    )

    def __init__(
        self,
        model: Any,
        data: Any,
        options: Mapping[str, Any],
        design: Mapping[str, Any],
        seed: int,
    ) -> None:
        if isinstance(model, type):
            raise InputError(f"The model is a class. Call it: {model.__name__}().")
        self._template, self._seed = clone(model), seed % 2**32
        self.description = f"scikit-learn {type(_last(self._template)).__name__}"
        self.description += " in a pipeline" * hasattr(model, "steps")
        if get_tags(model).input_tags.pairwise:
            raise InputError(
                "The columns of a precomputed kernel or distance stand for rows too, so its rows "
                "cannot be drawn alone. Let the model compute it from the features."
            )
        origin = self._read(model, data, [v for v in design.values() if isinstance(v, str)])
        self.rows = Rows(origin, design)
        self._options = {k: np.asarray(v) if isinstance(v, list) else v for k, v in options.items()}
        parts = self._template, *self._template.get_params().values()
        self._unseeded = [
            p for p in parts if not isinstance(getattr(p, "random_state", 0), Integral)
        ]
        self.is_random = bool(self._unseeded)
        self._classes: Any = None
        self._is_checked, self._factors = False, set[str]()
        units = self.rows.sample.design
        self._groups = self._options.get(
            "groups", units.unit_of_rows if units.is_clustered else None
        )
        self._splits = self._folds(0)

    def _read(self, model: Any, data: Any, named: list[str]) -> Origin:
        """`named` holds any columns that give the clusters or strata."""
        if data is None:
            raise InputError("A scikit-learn model does not keep its rows. Pass them: (X, y).")
        if isinstance(data, tuple) and len(data) != 2:
            raise InputError(f"The data are a tuple of {len(data)}. Pass the two arrays (X, y).")
        x, y = map(collected, data) if isinstance(data, tuple) else (collected(data), None)
        frame, labels = x, x.index if hasattr(x, "iloc") else None
        columns, features = column_names(x) or [], list(getattr(model, "feature_names_in_", ()))
        others = [name for name in columns if name not in (*features, *named)]
        if y is None and features and len(others) == 1:
            y = str(others[0])
        if isinstance(y, str) and y in columns:
            y, named = x[y], [*named, y]
        if hasattr(x, "iloc") and hasattr(y, "iloc"):
            require_aligned([adopt(x, columns[:1] or None, "X"), adopt(y, None, "y")], ["X", "y"])
        if unused := [name for name in named if name in columns and name not in features]:
            x = x[[name for name in columns if name not in unused]]
        try:
            x, y = indexable(x, y)
        except (TypeError, ValueError) as error:
            raise InputError(f"X and y need a row for each observation ({error}).") from None
        self.x = copy.copy(x)
        self.y: Any = None if y is None else np.array(y)
        self.n = x.shape[0] if hasattr(x, "shape") else len(x)
        return Origin(self.n, frame, labels)

    def _folds(self, seed: int) -> dict[int, list[Any]]:
        """Of the model's own rows, for each of its steps that cross-validates."""
        splits = {}
        for k, step in enumerate(_steps(self._template)):
            # An encoder shuffles folds of its own.
            if hasattr(step, "cv") and not (hasattr(step, "categories") or _leaves_one_out(step)):
                with suppress(TypeError, ValueError), quietly():  # as for "prefit"
                    is_stratified = is_classifier(getattr(step, "estimator", None) or step)
                    folds = copy.copy(check_cv(step.cv, self.y, classifier=is_stratified))
                    if not isinstance(getattr(folds, "random_state", 0), Integral):
                        folds.random_state = self._seed ^ seed
                    splits[k] = list(folds.split(np.zeros(self.n), self.y, self._groups))
        return splits

    def completed(self, model: Any, reads_coefficients: bool) -> Any:
        """The fitted model, once the adapter has taken from it all that it needs."""
        try:
            check_is_fitted(model)
        except NotFittedError:
            model = fitted_to_all(self)[0]
        if self.y is None and getattr(get_tags(model).target_tags, "required", False):
            raise InputError("The model needs its responses too. Pass the data as (X, y).")
        self._share(model)
        if reads_coefficients:
            self._read_design(model)
        return model

    def _share(self, model: Any) -> None:
        """Takes from a fit to all the rows what every resample must share with it."""
        self._classes, self._is_checked = getattr(model, "classes_", None), True
        for template, fitted in _paired(self._template, model):
            if hasattr(fitted, "categories_") and getattr(template, "categories", None) == "auto":
                template.categories = fitted.categories_
                self._factors |= set(getattr(fitted, "feature_names_in_", ()))

    def _read_design(self, model: Any) -> None:
        model = getattr(model, "best_estimator_", model)
        last = _last(model)
        options, name = last.get_params(), type(last).__name__
        is_free = options.get("penalty", "") is None or options.get("C") == np.inf
        is_free |= np.array_equal(options.get("alpha"), 0) or name == "LinearRegression"
        self.is_penalised = not is_free and bool({"alpha", "alphas", "C", "Cs"} & options.keys())
        self.name = _FAMILIES[name].name if name in _FAMILIES else self.name
        if not (is_free and hasattr(last, "coef_")):
            return
        x = _transformed(model, self.x)
        if hasattr(x, "tocsr") or np.size(last.coef_) != np.shape(x)[1]:
            return
        x, names = np.array(x, np.float64), list(self.coefficients(model))
        x, response = np.column_stack([np.ones((self.n, len(names) - x.shape[1])), x]), None
        is_plain = type(self._template) is type(last) and self._options.keys() <= {"sample_weight"}
        is_plain &= not (options.get("positive") or options.get("class_weight"))
        if is_plain and name in _FAMILIES and self.y is not None:
            y = np.ravel(self.y == model.classes_[1] if is_classifier(model) else self.y)
            weights = self._options.get("sample_weight")
            response = Response(_FAMILIES[name](), "y", y.astype(float), weights)
        self.linear = Linear(x, names, response)

    def features(self, rows: Indices) -> Any:
        x: Any = self.x[rows] if isinstance(self.x, np.ndarray) else _safe_indexing(self.x, rows)
        return x.reset_index(drop=True) if hasattr(x, "iloc") else x

    def fit(self, drawn: Drawn, without: Collection[str] = (), seed: int = 0) -> tuple[Any, bool]:
        rows, (model, unseeded) = drawn.rows, copy.deepcopy((self._template, self._unseeded))
        for part in unseeded:  # from the rows, so that no worker or order can change it
            part.random_state = zlib.crc32(rows.astype(np.uint32).tobytes(), self._seed ^ seed)
        steps = [*_steps(model)] or [None]
        # All copies of a row share a fold, or one would be used to tune a fit to another.
        for k, splits in (self._folds(seed) if seed else self._splits).items():
            folds = ([np.flatnonzero(np.isin(rows, side)) for side in split] for split in splits)
            steps[k].cv = [(train, test) for train, test in folds if train.size and test.size]
        x, y = self.features(rows), None if self.y is None else self.y[rows]
        options = taken(self._options, self.n, rows)
        with (
            quietly() as caught,
            config_context(skip_parameter_validation=self._is_checked),
            parallel_config("sequential"),  # the refits share the cores among themselves
        ):
            model.fit(x, y, **options)
            if _leaves_one_out(last := steps[-1]) and last is _last(model):
                _, first, counts = np.unique(rows, return_index=True, return_counts=True)
                given = (v[first] for k, v in options.items() if k.endswith("sample_weight"))
                x = _safe_indexing(_transformed(model, x), first)
                last.fit(x, self.y[rows[first]], sample_weight=counts * next(given, 1.0))
        if isinstance(self._classes, np.ndarray) and len(model.classes_) < len(self._classes):
            raise ValueError("a class is absent")
        return model, not any(issubclass(w.category, ConvergenceWarning) for w in caught)

    def coefficients(self, model: Any, without: Collection[str] = ()) -> dict[str, float]:
        last = _last(model := getattr(model, "best_estimator_", model))
        last = getattr(last, "best_estimator_", last)
        if not hasattr(last, "coef_"):
            raise InputError(
                f"A {type(last).__name__} has no coefficients. Say what to read from each fit with "
                + keyword("statistic")
                + ", such as lambda model: model.feature_importances_. For how well it predicts, "
                "use `validate`."
            )
        table = np.atleast_2d(last.coef_.toarray() if hasattr(last.coef_, "tocsr") else last.coef_)
        names = getattr(last, "feature_names_in_", [f"x{k}" for k in range(table.shape[1])])
        if len(getattr(model, "steps", ())) > 1:
            with suppress(AttributeError):  # some steps do not name what they make
                names = model[:-1].get_feature_names_out()
        if getattr(last, "fit_intercept", True) and hasattr(last, "intercept_"):
            table = np.column_stack([np.broadcast_to(last.intercept_, len(table)), table])
            names = ["Intercept", *("`Intercept`" if n == "Intercept" else n for n in names)]
        classes = () if hasattr(last, "support_") else getattr(last, "classes_", ())  # not by pairs
        lines = classes if len(classes) == len(table) else range(len(table))
        prefixes = [f"{line}: " for line in lines] if len(table) > 1 else [""]
        return dict(zip((f"{p}{n}" for p in prefixes for n in names), table.flat, strict=True))

    def reproduces(self, model: Any, refitted: Any) -> bool:
        """A model that draws random numbers may differ as much as two of our own fits do."""
        method = next((name for name in _RESPONSES if hasattr(model, name)), None)
        if method is None:
            return True
        x = self.features(np.arange(min(self.n, 2000)))

        def responses(one: Any) -> Floats:
            with quietly():
                values = getattr(one, method)(x)
            values = np.asarray(values.toarray() if hasattr(values, "tocsr") else values)
            if values.dtype.kind not in "biuf":
                values = np.searchsorted(one.classes_, values)
            return np.asarray(values, np.float64)

        ours = responses(refitted)
        try:
            gap = np.linalg.norm(responses(model) - ours)
        except ValueError:  # it was fitted to other columns or classes
            return False
        # This is on the scale of a standard error, which falls with the root of the rows.
        slack = 0.02 * np.linalg.norm(ours - ours.mean(axis=0)) / np.sqrt(self.n)
        if gap <= slack + 1e-9 * np.linalg.norm(ours):
            return True
        others = (self.fit(self.rows.drawn(), seed=k)[0] for k in range(1, 6) if self._unseeded)
        return any(gap <= 3 * np.linalg.norm(responses(other) - ours) for other in others)

    def own_covariates(self) -> Any:
        import pandas as pd

        if not (hasattr(self.x, "columns") or np.ndim(self.x) == 2) or hasattr(self.x, "tocsr"):
            raise InputError("An effect needs columns to change. Pass X as a frame or a matrix.")
        names = column_names(self.x) or [f"x{k}" for k in range(np.shape(self.x)[1])]
        x = self.x.to_pandas() if hasattr(self.x, "to_pandas") else self.x
        return with_numbers(pd.DataFrame(x, columns=names), self._factors)

    def predictions(self, model: Any, covariates: Any) -> Floats:
        x = covariates if hasattr(self.x, "columns") else covariates.to_numpy()
        with quietly():
            if is_regressor(model) and np.size(self.y) == self.n:
                return np.ravel(model.predict(x))
            if hasattr(model, "predict_proba") and len(getattr(model, "classes_", ())) == 2:
                return np.asarray(model.predict_proba(x)[:, 1], np.float64)
        raise InputError(
            "An effect needs a model that predicts one number, or the probability of one of two "
            "classes. Compute it with " + keyword("statistic") + " instead."
        )


@dataclass(eq=False)
class _Models(Fits):
    models: list[Portable | None] = field(default_factory=list)


class SklearnRefits(Refits):
    """It keeps the models of each batch, since only they can predict."""

    def __init__(self, adapter: Adapter, model: Any, statistic: Any) -> None:
        super().__init__(adapter, model, statistic)
        self.full = _Models(self.full.parameters, models=[Portable(copy.deepcopy(model))])

    def refit(self, resamples: Resamples, with_covariance: bool) -> Fits:
        fits = _Models(np.empty((resamples.count, self.full.parameters.shape[1])))
        fits.models = [None if m is None else Portable(m) for m in self._fill(fits, resamples)]
        return fits

    def covariates(self) -> Any:
        return cast(OfSklearn, self._reader.adapter).own_covariates()

    def predictor(self, covariates: Any) -> Predictor:
        return AnyPredictor(partial(self._predictions, covariates))

    def _predictions(self, covariates: Any, fits: Fits) -> Floats:
        adapter = cast(OfSklearn, self._reader.adapter)
        predictions = np.full((len(fits.parameters), len(covariates)), np.nan)
        for k, model in enumerate(getattr(fits, "models", ())):
            if model:
                predictions[k] = adapter.predictions(model.function, covariates)
        return predictions


def _last(model: Any) -> Any:
    return _last(model.steps[-1][1]) if hasattr(model, "steps") else model


def _steps(model: Any) -> Iterator[Any]:
    """The parts that are fitted to the rows as they were drawn."""
    if hasattr(model, "steps"):
        for _, step in model.steps:
            if hasattr(step, "fit_resample"):
                return
            yield from _steps(step)
        return
    yield model
    if inner := _WRAPPERS.get(type(model).__name__):
        yield from _steps(getattr(model, inner))


def _leaves_one_out(step: Any) -> bool:
    """By a formula, which leaves out all the copies of a row if they are its weight."""
    return type(step).__name__ in ("RidgeCV", "RidgeClassifierCV") and step.cv is None


def _transformed(model: Any, x: Any) -> Any:
    """As the last step gets it."""
    if not hasattr(model, "steps"):
        return x
    return _transformed(model[-1], model[:-1].transform(x) if len(model) > 1 else x)


def _paired(template: Any, fitted: Any) -> Iterator[tuple[Any, Any]]:
    """Each part of a pipeline, before and after fitting."""
    yield template, fitted
    if hasattr(template, "estimator") and hasattr(fitted, "best_estimator_"):
        yield from _paired(template.estimator, fitted.best_estimator_)
    for before, after in (("steps", "named_steps"), ("transformers", "named_transformers_")):
        for name, part, *_ in getattr(template, before, ()) if hasattr(fitted, after) else ():
            yield from _paired(part, getattr(fitted, after).get(name))
