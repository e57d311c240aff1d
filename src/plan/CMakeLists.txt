shardwright_component(plan
  SOURCES
    breakdown.cpp
    check.cpp
    entries.cpp
    folding.cpp
    framework_layouts.cpp
    gradient_groups.cpp
    make_plan.cpp
    mindspore_names.cpp
    mindspore_sharding.cpp
    mindspore_strategies.cpp
    mindspore_accounts.cpp
    plan.cpp
    priced_model.cpp
    sharding.cpp
    summary.cpp
    text.cpp
    time_profile.cpp
    time_summary.cpp
    timeline.cpp
    traffic.cpp
  USES cost partition
  PRIVATE shardwright_fusion Boost::headers TBB::tbb)
