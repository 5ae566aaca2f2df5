"""The work that labelling hands to its workers: a source's states, then each state's row."""

from typing import Any, NamedTuple

import numpy as np

from varselect.cnf.canonical import canonical_id
from varselect.cnf.formula import Formula
from varselect.cnf.propagation import simplify
from varselect.data.experts import EXPERTS
from varselect.data.options import LabelOptions
from varselect.data.scores import WorkCounter
from varselect.data.sources import Source
from varselect.data.states import State, find_states
from varselect.errors import InputError
from varselect.heuristics.quick_features import quick_shortlist
from varselect.heuristics.selectors import HEURISTICS
from varselect.selector.loading import load_once
from varselect.selector.protocol import pick, top_k

SHORTLIST_SIZE = 40


class Planned(NamedTuple):
    formula_id: str
    canonical_id: str
    states: list[State]
    expert_variables: list[int]


def plan_source(source: Source, options: LabelOptions, formula: Formula | None = None) -> Planned:
    formula = formula or source.load(options)
    try:
        formula = formula.splitting(options.split_on)
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from error
    if source.labels:
        states = _states_of_labels(source, formula, options)
        picks = [label.variable for label in source.labels]
    else:
        states = find_states(formula, options)
        picks = pick(EXPERTS[options.expert], [state.formula for state in states])
    return Planned(formula.fingerprint(), canonical_id(formula), states, picks)


def _states_of_labels(source: Source, formula: Formula, options: LabelOptions) -> list[State]:
    states = []
    for label in source.labels:
        if absent := np.setdiff1d(np.abs(label.cube), formula.variables).tolist():
            raise InputError(f"{label.place}: {source.name} has no variable {absent[0]}.")
        state = simplify(formula, label.cube)
        if label.variable not in state.variables[state.can_split]:
            raise InputError(
                f"{label.place}: variable {label.variable} is not free in {source.name}: it is "
                "absent, outside split_on, or assigned by the cube and unit propagation."
            )
        states.append(State(label.cube, state, WorkCounter(state, options).whole()))
    return states


def label_state(state: State, expert_variable: int, options: LabelOptions) -> dict[str, Any]:
    formula = state.formula
    allowed = formula.variables[formula.can_split]
    drawn = formula.rng(options.seed).permutation(allowed)[: options.candidates].tolist()
    picked = [expert_variable]
    selectors = [options.guide] if options.guide else [n for n in HEURISTICS if n != "random"]
    for name in (*selectors, *options.add_picks_of):
        picked += top_k(load_once(name), [formula], options.picks)[0].variables
    if options.shortlist_picks:
        picked += _draw_from_shortlist(formula, options.shortlist_picks, options.seed)
    candidates = list(dict.fromkeys(drawn + picked))
    counter = WorkCounter(formula, options)
    splits = [counter.split(variable) for variable in candidates]
    return {
        "cube": state.cube,
        "depth": len(state.cube),
        "literals": formula.literals,
        "clause_lengths": formula.lengths,
        **state.work._asdict(),
        "expert_variable": expert_variable,
        "candidates": candidates,
        "num_drawn": len(drawn),
        "scores": [split.score(state.work.conflicts) for split in splits],
        "out_of_budget": [split.is_out_of_budget for split in splits],
        **{
            f"branch_{count}": [[getattr(branch, count) for branch in split] for split in splits]
            for count in ("conflicts", "decisions", "propagations")
        },
    }


def _draw_from_shortlist(state: Formula, count: int, seed: int) -> list[int]:
    """A model learns only from the variables that it is shown. Early ones come more often."""
    shortlist = quick_shortlist(state, max(count, SHORTLIST_SIZE), is_wide=True)
    shortlist = shortlist[state.can_split[shortlist]]
    waits = state.rng(seed, 0).exponential(np.arange(len(shortlist)) + 8)
    return state.variables[shortlist[np.argsort(waits)[:count]]].tolist()
