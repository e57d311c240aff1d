shardwright_component(planner USES plan search)
