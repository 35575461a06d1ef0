"""Estimator parameters, generated from the option groups."""

import inspect
from collections.abc import Callable
from typing import Any

from evonet.api.base import Estimator
from evonet.config.data import ReadOptions
from evonet.config.options import iter_option_fields
from evonet.config.settings import Settings
from evonet.errors import format_suggestion

# The arguments of `fit` replace these options, and `random_state` replaces `seed`.
_EXCLUDED_OPTIONS = {
    "target",
    "weight_column",
    "seed",
    *(field.name for field in iter_option_fields(ReadOptions) if field.name not in ("decimal", "date_order")),
}


def add_parameters[C: type[Estimator]](
    settings_type: type[Settings], omit: tuple[str, ...] = (), **extra_defaults: Any
) -> Callable[[C], C]:
    """Give an estimator a constructor that takes the options of `settings_type`, and document them."""
    excluded = {*_EXCLUDED_OPTIONS, *omit}
    fields = [field for field in iter_option_fields(settings_type) if field.name not in excluded]
    defaults = {field.name: field.default for field in fields}
    defaults |= {"random_state": 0, "out": None, **extra_defaults}

    def decorate(estimator_type: C) -> C:
        def __init__(self: Any, **parameters: Any) -> None:
            for name in parameters.keys() - defaults.keys():
                suggestion = format_suggestion(name, defaults)
                raise TypeError(f"{estimator_type.__name__} has no parameter {name!r}. {suggestion}")
            vars(self).update(defaults | parameters)

        __init__.__signature__ = _build_signature(defaults)  # type: ignore[attr-defined]
        estimator_type.__init__ = __init__  # type: ignore[method-assign]
        estimator_type._settings_type = settings_type
        estimator_type._option_names = tuple(field.name for field in fields)
        estimator_type.__doc__ = "\n    ".join(
            [
                f"{inspect.cleandoc(estimator_type.__doc__ or '')}\n\nParameters:",
                *(f"{field.name}: {field.metadata['help']}" for field in fields),
                "random_state: The seed.",
                "out: A directory for the run; OUT-2, OUT-3, ... if it holds one. Default: none.",
            ]
        )
        return estimator_type

    return decorate


def _build_signature(defaults: dict[str, Any]) -> inspect.Signature:
    parameters = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default in defaults.items()
    ]
    return inspect.Signature(parameters)
