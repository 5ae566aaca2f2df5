"""Time the traced solver, and the environment beside a plain one-formula `generate` loop.

    python benchmarks/trace_speed.py [--model MODEL] [--formulas N] [--plain-formulas N]

Both run the same model through the same episodes, and must write the same traces.
"""

import argparse
import time

import torch

from varselect.cdcl_trace.environment import AutoregressiveCDCLEnvironment
from varselect.cdcl_trace.formulas import IN_DISTRIBUTION, random_3sat, seeded
from varselect.cdcl_trace.language import PROCEDURES, STEPS, Token
from varselect.cdcl_trace.scratchpad import CDCLScratchpad
from varselect.cdcl_trace.solve import start_episode
from varselect.cdcl_trace.solver import TracedSolver
from varselect.cnf.formula import Formula
from varselect.neurosat.checkpoint import load_on_best_device

# After any of these the context changes, or the scratchpad has something to say.
STOPS = [*STEPS, *PROCEDURES.values(), Token.RETURN]
STOPS += range(Token.READ_ASSIGNMENTS, Token.READ_VARIABLES + 1)


def run_plainly(model, episode) -> None:
    while not episode.is_over:
        context = torch.tensor(
            [episode.context(model.config.trace_context == "step")], device=model.device
        )
        written = model.generate(
            context,
            attention_mask=torch.ones_like(context),
            do_sample=False,
            eos_token_id=[*map(int, STOPS)],
            max_length=model.config.max_position_embeddings,
        )
        for token in written[0, context.shape[1] :].tolist():
            if not episode.is_over:
                episode.take(token)


def timed(name: str, formulas: list, run) -> tuple[float, list]:
    episodes = [start_episode(Formula.from_clauses(clauses)) for clauses in formulas]
    began = time.perf_counter()
    run(episodes)
    speed = sum(episode.num_tokens for episode in episodes) / (time.perf_counter() - began)
    print(f"{name}: {speed:,.0f} tokens/s on {len(formulas)} formulas")
    return speed, [episode.traces for episode in episodes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="shipped-trace")
    parser.add_argument("--formulas", type=int, default=256)
    parser.add_argument("--plain-formulas", type=int, default=4)
    args = parser.parse_args()
    draws = [seeded("benchmark", index) for index in range(args.formulas)]
    formulas = [random_3sat(rng.choice(IN_DISTRIBUTION), rng) for rng in draws]

    began, traces = time.perf_counter(), []
    for clauses in formulas:
        (solver := TracedSolver(CDCLScratchpad(clauses))).call(Token.SOLVE_BEGIN)
        traces += solver.traces
    seconds, tokens = time.perf_counter() - began, sum(map(len, traces))
    print(f"solver: {len(traces) / seconds:,.0f} traces/s, {tokens / seconds:,.0f} tokens/s")

    model, few = load_on_best_device(args.model), formulas[: args.plain_formulas]
    environment = AutoregressiveCDCLEnvironment(args.model)
    plain, expected = timed("plain generate", few, lambda all: [run_plainly(model, e) for e in all])
    alone, _ = timed("ours, one at a time", few, lambda all: [environment.run([e]) for e in all])
    batched, found = timed("ours, batched", formulas, environment.run)
    assert found[: len(few)] == expected
    print(f"{batched / plain:.1f} times the plain loop; {alone / plain:.1f} times on one formula")


if __name__ == "__main__":
    main()
