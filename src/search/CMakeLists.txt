shardwright_component(search
  SOURCES
    certificate.cpp
    choice.cpp
    contraction.cpp
    crew.cpp
    dense_part.cpp
    difference.cpp
    domains.cpp
    elimination.cpp
    elimination_order.cpp
    guide.cpp
    headroom.cpp
    incumbent.cpp
    kernels_scalar.cpp
    kernels_vector.cpp
    multipliers.cpp
    narrowing.cpp
    open_branches.cpp
    presolve.cpp
    prices.cpp
    pruning.cpp
    record.cpp
    reduction.cpp
    relaxation.cpp
    round_down.cpp
    scout.cpp
    search.cpp
    search_space.cpp
    selection.cpp
    shapes.cpp
    splitting.cpp
    star_elimination.cpp
    substitution.cpp
    walker.cpp
  USES base problem partition
  PRIVATE Boost::headers hwy::hwy)
# Highway compiles this file once for each instruction set, by including it again.
set_source_files_properties(kernels_vector.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Bounds are computed while rounding down, so the compiler must not assume rounding to nearest.
target_compile_options(shardwright_search PRIVATE -frounding-math)
