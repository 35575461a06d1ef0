"""The options of a run."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta

from evonet.config.data import ReadOptions, SplitOptions, TableOptions
from evonet.config.machine import MachineOptions
from evonet.config.options import NonNegativeFloat, PositiveInt, Probability, declare_option

DEFAULT_TIME_LIMIT = 60.0  # seconds


@dataclass(frozen=True)
class BudgetOptions:
    time_limit: Annotated[float, Meta(ge=0.01)] | None = declare_option(
        None, "Finish within this time. Default: 60, or sooner when nothing improves.", "Main", "SECONDS"
    )
    trials: PositiveInt | None = declare_option(
        None, "Score this many genomes. Alone, it makes the result repeatable.", "Search"
    )
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = declare_option(
        0, "Seeds the splits and every random choice.", "Search"
    )


@dataclass(frozen=True)
class DecisionOptions:
    metric: str | None = declare_option(
        None,
        "Classes: log_loss (default), error, balanced_error, auc, f1. Numbers: rmse (default), mae, poisson, "
        "tweedie, gamma, rmsle, mape, quantile. Series: also mase, rmsse, wape.",
        "Main",
        "NAME",
    )
    quantile: Annotated[float, Meta(ge=0.001, le=0.999)] | None = declare_option(
        None, "Predict this quantile, such as 0.9. It implies --metric quantile.", "Decisions", "Q"
    )
    positive_class: str | None = declare_option(
        None, "The positive one of two classes. Default: the rarer.", "Decisions", "LABEL"
    )
    cost: tuple[str, ...] = declare_option(
        (),
        "The cost of one kind of misclassification, such as bad:good=5. Others cost 1.",
        "Decisions",
        "TRUE:PREDICTED=X",
    )
    prior: tuple[str, ...] = declare_option(
        (),
        "A class's frequency where the model will be used, such as bad=0.05; or equal.",
        "Decisions",
        "CLASS=X",
    )
    accept: Probability | None = declare_option(
        None, "Predict a class only if it has at least this probability.", "Decisions"
    )
    reject: Probability | None = declare_option(
        None, "Predict a class only if no other class exceeds this probability.", "Decisions"
    )
    coverage: Annotated[float, Meta(ge=0.01, le=0.999)] = declare_option(
        0.9, "The fraction of rows that prediction intervals should cover.", "Decisions"
    )


@dataclass(frozen=True)
class EvolutionOptions:
    population: Annotated[int, Meta(ge=2, le=10_000)] = declare_option(
        24, "The population size of the genetic algorithm.", "Evolution"
    )
    generations: PositiveInt | None = declare_option(
        None, "Stop after this many times --population trials.", "Evolution"
    )
    crossover: Probability = declare_option(0.3, "The probability that a child has two parents.", "Evolution")
    mutation: Probability = declare_option(
        0.9, "The probability that a child of two parents also mutates.", "Evolution"
    )


@dataclass(frozen=True)
class InputOptions:
    force: tuple[str, ...] = declare_option((), "Keep this column among the inputs.", "Columns", "COLUMN")
    inputs_from: str | None = declare_option(
        None, "Use the inputs that this run chose, and its test rows.", "Columns", "RUN"
    )
    increasing: tuple[str, ...] = declare_option(
        (), "The prediction never falls as this column rises.", "Columns", "COLUMN"
    )
    decreasing: tuple[str, ...] = declare_option(
        (), "The prediction never rises as this column rises.", "Columns", "COLUMN"
    )


@dataclass(frozen=True)
class SearchOptions:
    max_parameters: PositiveInt | None = declare_option(
        None, "The maximum parameter count of the best network.", "Main"
    )
    max_inputs: PositiveInt | None = declare_option(
        None, "The maximum number of columns that a network reads.", "Search"
    )
    nets: tuple[str, ...] = declare_option(
        (),
        "Families to try: mlp, rbf, pnn, grnn, linear, gmdh. Default: all.",
        "Search",
        "LIST",
        comma_separated=True,
    )
    searcher: Literal["ga", "tpe", "random"] = declare_option(
        "ga", "The algorithm that proposes genomes.", "Search", "ga|tpe|random"
    )
    penalty: NonNegativeFloat = declare_option(
        0.01, "The weight of the complexity penalty; 0 optimizes the loss alone.", "Search"
    )
    criterion: Literal["size", "units", "aic", "bic", "fpe"] = declare_option(
        "size", "How complexity is measured: size, units, aic, bic or fpe.", "Search", "NAME"
    )
    keep_networks: Annotated[int, Meta(ge=0, le=100)] = declare_option(
        10, "How many networks of the Pareto front to save.", "Search"
    )


@dataclass(frozen=True)
class PrivacyOptions:
    include_rows: bool = declare_option(False, "Let saved models hold training rows.", "Search")


@dataclass(frozen=True)
class Settings:
    """The option groups that every workflow has."""

    table: TableOptions = field(default_factory=TableOptions)
    budget: BudgetOptions = field(default_factory=BudgetOptions)
    split: SplitOptions = field(default_factory=SplitOptions)
    read: ReadOptions = field(default_factory=ReadOptions)
    machine: MachineOptions = field(default_factory=MachineOptions)
    privacy: PrivacyOptions = field(default_factory=PrivacyOptions)

    @property
    def max_trials(self) -> int | None:
        return self.budget.trials

    @property
    def max_seconds(self) -> float:
        if self.budget.time_limit:
            return self.budget.time_limit
        return math.inf if self.max_trials else DEFAULT_TIME_LIMIT


@dataclass(frozen=True)
class SupervisedSettings(Settings):
    decision: DecisionOptions = field(default_factory=DecisionOptions)
    inputs: InputOptions = field(default_factory=InputOptions)


@dataclass(frozen=True)
class EvolvingSettings(SupervisedSettings):
    evolution: EvolutionOptions = field(default_factory=EvolutionOptions)

    @property
    def max_trials(self) -> int | None:
        if self.budget.trials or not self.evolution.generations:
            return self.budget.trials
        return self.evolution.generations * self.evolution.population


@dataclass(frozen=True)
class SearchSettings(EvolvingSettings):
    search: SearchOptions = field(default_factory=SearchOptions)
