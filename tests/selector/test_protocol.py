import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import varselect
from varselect import Formula, InputError, Status
from varselect.selector.protocol import pick, top_k


class Fixed:
    def __init__(self, scores):
        self.scores = scores

    def score(self, states):
        return [self.scores for _ in states]


def state_of(count):
    return Formula.from_clauses([[10 * n for n in range(1, count + 1)]])


SCORES = st.sampled_from([-math.inf, math.inf, math.nan, -1.5, 0.0, 2.0])


@given(st.lists(SCORES, min_size=2, max_size=9), st.integers(1, 10))
def test_top_k_is_the_best_allowed_variables_and_the_lowest_wins_a_tie(scores, k):
    allowed = [(-score, 10 * n) for n, score in enumerate(scores, 1) if score > -math.inf]
    assume(allowed)
    state, expected = state_of(len(scores)), [variable for _, variable in sorted(allowed)[:k]]
    assert top_k(Fixed(scores), [state], k)[0].variables == expected
    assert varselect.predict(state, Fixed(scores), top=k).top == expected
    assert pick(Fixed(scores), [state]) == expected[:1]


def test_unsigned_scores_rank_as_numbers():
    assert pick(Fixed(np.array([0, 3, 1], dtype=np.uint8)), [state_of(3)]) == [20]


def test_no_variable_is_picked_if_none_is_allowed():
    selector = Fixed([-math.inf] * 3)
    assert varselect.predict(state_of(3), selector) == (None, [], [], Status.UNKNOWN)
    with pytest.raises(InputError, match="no pick"):
        pick(selector, [state_of(3)])


def test_scores_that_are_not_numbers_are_refused():
    with pytest.raises(InputError, match="not numbers"):
        varselect.cube(state_of(3), Fixed([math.nan, -math.inf, math.nan]), cubes=2)
