# Unsatisfiable formulas, each as its family and that function's sizes. `generate.py` writes them.

# Kissat 4.0.4 takes 40 to 150 s on each. They were chosen by that alone, before any cuber had met
# them. Nothing is trained or tuned on these families, and the list never changes.
test:
  - code-8-3-23
  - girth-16-30
  - girth-16-31
  - peaceable_queens-10-17
  - peaceable_queens-10-18
  - sidelobes-35-2
  - sidelobes-36-2
  - sorting_network-7-11
  - superpermutation-4-32
  - tensor_rank-3-6-9
  - zarankiewicz-10-11-2-37
  - zarankiewicz-9-10-3-55

# The same families at 5 to 40 s, where start-up counts. The same rules hold.
short:
  - code-8-3-25
  - girth-14-24
  - peaceable_queens-9-13
  - sidelobes-34-2
  - sorting_network-6-10
  - superpermutation-4-30
  - tensor_rank-3-5-8
  - zarankiewicz-10-10-2-35

# For tuning, ours and the peers' alike. A family of varselect's own takes a size and a seed.
development:
  - antibandwidth-6-6-14
  - biclique_cover-18-8-1
  - commutativity-18-1
  - cover_free-14-10
  - covering_code-7-2-6
  - covering_design-10-6-3-9
  - covering_design-11-4-2-10
  - covering_design-12-4-2-11
  - factoring-38-1
  - golfers-4-3-5
  - golomb-62-1
  - isosceles_free-8-14
  - isosceles_free-9-17
  - knight_domination-12-22
  - progression_free-62-20
  - progression_free-72-21
  - queen_domination-12-5
  - random_ksat-300-2
  - skolem-11
  - still_life-144-1
  - xor_program-7-9-1
