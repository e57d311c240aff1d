shardwright_component(base)
