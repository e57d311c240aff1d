shardwright_component(launchers USES plan)
