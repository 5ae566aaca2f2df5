# States that the cuber meets, scored by the work on whole subtrees. The shipped selector's last set.
# Run: varselect label data_prep/cuber.yaml --guide runs/cuber/dpo --out runs/cuber/data
options:
  expert: lookahead
  states_per_formula: 4
  candidates: 1
  picks: 8
  subtree_depth: 2
  conflict_budget: 4000
  min_conflicts: 600
  unsat_only: true
  test_share: 0
  validation_share: 0.02
  seed: 2
families:
  random_ksat: {formulas: 32, sizes: [140, 180]}
  power_law: {formulas: 32, sizes: [180, 260]}
  random_csp: {formulas: 32, sizes: [45, 65]}
  colouring: {formulas: 32, sizes: [200, 300]}
  clique: {formulas: 32, sizes: [28, 45]}
  dominating_set: {formulas: 32, sizes: [48, 66]}
  parity: {formulas: 32, sizes: [18, 32]}
  pigeonhole: {formulas: 32, sizes: [14, 22]}
  ramsey: {formulas: 32, sizes: [10, 13]}
  routing: {formulas: 32, sizes: [25, 50]}
  van_der_waerden: {formulas: 32, sizes: [58, 80]}
  cardinality: {formulas: 32, sizes: [60, 84]}
  tiling: {formulas: 32, sizes: [120, 170]}
  miter: {formulas: 32, sizes: [18, 26]}
  factoring: {formulas: 32, sizes: [21, 26]}
  subset_sum: {formulas: 32, sizes: [14, 18]}
  automaton: {formulas: 32, sizes: [36, 56]}
  preimage: {formulas: 32, sizes: [20, 28]}
  pipeline: {formulas: 32, sizes: [6, 12]}
  frequencies: {formulas: 32, sizes: [48, 72]}
  job_shop: {formulas: 32, sizes: [27, 32]}
  bin_packing: {formulas: 32, sizes: [13, 16]}
  max_sat: {formulas: 32, sizes: [36, 48]}
  independent_set: {formulas: 32, sizes: [52, 72]}
  exact_cover: {formulas: 32, sizes: [42, 56]}
  embedding: {formulas: 32, sizes: [17, 19]}
  token_swaps: {formulas: 32, sizes: [6, 8]}
  hypergraph_colouring: {formulas: 32, sizes: [38, 54]}
