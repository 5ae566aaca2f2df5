# The larger generated set, of fifteen families.
# Run: varselect label data_prep/large.yaml --out runs/large/data
options:
  expert: lookahead
  states_per_formula: 4
  min_conflicts: 100
  unsat_only: true
  seed: 1
families:
  random_ksat: {formulas: 420, sizes: [90, 135]}
  power_law: {formulas: 420, sizes: [100, 150]}
  random_csp: {formulas: 420, sizes: [28, 42]}
  colouring: {formulas: 420, sizes: [110, 170]}
  clique: {formulas: 420, sizes: [16, 22]}
  dominating_set: {formulas: 420, sizes: [34, 50]}
  parity: {formulas: 420, sizes: [10, 26]}
  pigeonhole: {formulas: 420, sizes: [9, 16]}
  van_der_waerden: {formulas: 420, sizes: [46, 62]}
  cardinality: {formulas: 420, sizes: [40, 64]}
  tiling: {formulas: 420, sizes: [90, 150]}
  miter: {formulas: 420, sizes: [13, 20]}
  factoring: {formulas: 420, sizes: [16, 21]}
  subset_sum: {formulas: 420, sizes: [11, 14]}
  automaton: {formulas: 420, sizes: [20, 32]}
