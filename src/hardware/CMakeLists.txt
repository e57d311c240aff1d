shardwright_component(hardware USES base layout stack)
