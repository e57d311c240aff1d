shardwright_component(search
  SOURCES
    branch.cpp
    branching.cpp
    certificate.cpp
    choice.cpp
    crew.cpp
    incumbent.cpp
    walker.cpp
    contraction.cpp
    dense_part.cpp
    difference.cpp
    domains.cpp
    elimination.cpp
    elimination_order.cpp
    guide.cpp
    headroom.cpp
    kernels_scalar.cpp
    kernels_vector.cpp
    multipliers.cpp
    presolve.cpp
    prices.cpp
    pruning.cpp
    reduction.cpp
    relaxation.cpp
    round_down.cpp
    search.cpp
    selection.cpp
    star_elimination.cpp
    substitution.cpp
  USES base problem partition
  PRIVATE Boost::headers hwy::hwy)
# Bounds are computed while rounding down, so the compiler must not assume rounding to nearest.
target_compile_options(shardwright_search PRIVATE -frounding-math)
