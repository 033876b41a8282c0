"""Thompson sampling from the exact posterior of a logistic model.

- `Bandit` chooses what to show, with exact propensities, and learns from clicks.
- `Client` does the same from a server's model, and `pgts.spark` on a cluster.
- `fit` is Bayesian logistic regression.
- `simulate` compares policies by their regret.
- `replay`, `evaluate` and `train` work from logs, and `inspect` shows what was learnt.
- `polya_gamma` draws from the distribution under all of them.
"""

from pgts import _native
from pgts import spark as spark
from pgts._bandit import Bandit
from pgts._campaign import CampaignOptions
from pgts._client import Client, ClientStatus
from pgts._display import Records
from pgts._evaluation import Always, Calibration, Column, Evaluation, Paired, evaluate
from pgts._insight import (
    ArmTotals,
    ComparedArm,
    Comparison,
    Contribution,
    Delays,
    Diagnostics,
    Estimate,
    Explanation,
    KnownFeature,
    Levels,
    Motion,
    Totals,
)
from pgts._log_reading import LogOptions
from pgts._log_results import (
    ArmRate,
    Coefficient,
    Importance,
    Inspection,
    Rate,
    Replay,
    ReplayedPolicy,
    Segment,
)
from pgts._logs import inspect, replay, train
from pgts._metrics import Limit, LimitStatus
from pgts._native import Catalog, Decision, Layout, Slot, polya_gamma
from pgts._polya_gamma import polya_gamma_cdf, polya_gamma_ln_pdf, polya_gamma_pdf
from pgts._posterior import Fit, Prediction, Summary
from pgts._regression import ConvergenceWarning, fit
from pgts._settings import PriorScales, Settings, Span
from pgts._simulation import SimulatedPolicy, Simulation, simulate

__version__: str = _native.VERSION

__all__ = [
    "Always",
    "ArmRate",
    "ArmTotals",
    "Bandit",
    "Calibration",
    "CampaignOptions",
    "Catalog",
    "Client",
    "ClientStatus",
    "Coefficient",
    "Column",
    "ComparedArm",
    "Comparison",
    "Contribution",
    "ConvergenceWarning",
    "Decision",
    "Delays",
    "Diagnostics",
    "Estimate",
    "Evaluation",
    "Explanation",
    "Fit",
    "Importance",
    "Inspection",
    "KnownFeature",
    "Layout",
    "Levels",
    "Limit",
    "LimitStatus",
    "LogOptions",
    "Motion",
    "Paired",
    "Prediction",
    "PriorScales",
    "Rate",
    "Records",
    "Replay",
    "ReplayedPolicy",
    "Segment",
    "Settings",
    "SimulatedPolicy",
    "Simulation",
    "Slot",
    "Span",
    "Summary",
    "Totals",
    "evaluate",
    "fit",
    "inspect",
    "polya_gamma",
    "polya_gamma_cdf",
    "polya_gamma_ln_pdf",
    "polya_gamma_pdf",
    "replay",
    "simulate",
    "train",
]

# Pickles and tracebacks then hold the public names, and the private modules are free to move.
for _name in __all__:
    if globals()[_name].__module__ != __name__:
        globals()[_name].__module__ = __name__
