shardwright_component(model USES base)
