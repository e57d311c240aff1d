shardwright_component(planner USES plan mindspore search)
