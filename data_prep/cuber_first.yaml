# Single splits in 28 families, scored on the cuber's shortlist. The shipped selector's first set.
# Run: varselect label data_prep/cuber_first.yaml --out runs/cuber/first_data
options:
  expert: lookahead
  states_per_formula: 4
  candidates: 1
  picks: 1
  shortlist_picks: 14
  conflict_budget: 3000
  min_conflicts: 200
  unsat_only: true
  test_share: 0
  validation_share: 0.04
  seed: 1
families:
  random_ksat: {formulas: 120, sizes: [100, 135]}
  power_law: {formulas: 120, sizes: [130, 200]}
  random_csp: {formulas: 120, sizes: [34, 52]}
  colouring: {formulas: 120, sizes: [130, 200]}
  clique: {formulas: 120, sizes: [19, 30]}
  dominating_set: {formulas: 120, sizes: [38, 56]}
  parity: {formulas: 120, sizes: [14, 28]}
  pigeonhole: {formulas: 120, sizes: [11, 18]}
  ramsey: {formulas: 120, sizes: [9, 11]}
  routing: {formulas: 120, sizes: [20, 36]}
  van_der_waerden: {formulas: 120, sizes: [50, 70]}
  cardinality: {formulas: 120, sizes: [48, 72]}
  tiling: {formulas: 120, sizes: [120, 180]}
  miter: {formulas: 120, sizes: [15, 22]}
  factoring: {formulas: 120, sizes: [19, 24]}
  subset_sum: {formulas: 120, sizes: [12, 15]}
  automaton: {formulas: 120, sizes: [26, 42]}
  preimage: {formulas: 120, sizes: [14, 22]}
  pipeline: {formulas: 120, sizes: [4, 8]}
  frequencies: {formulas: 120, sizes: [30, 56]}
  job_shop: {formulas: 120, sizes: [24, 30]}
  bin_packing: {formulas: 120, sizes: [10, 14]}
  max_sat: {formulas: 120, sizes: [26, 36]}
  independent_set: {formulas: 120, sizes: [40, 60]}
  exact_cover: {formulas: 120, sizes: [30, 48]}
  embedding: {formulas: 120, sizes: [15, 18]}
  token_swaps: {formulas: 120, sizes: [5, 7]}
  hypergraph_colouring: {formulas: 120, sizes: [28, 46]}
