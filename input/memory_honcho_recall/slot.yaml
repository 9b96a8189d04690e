entrypoint: module:process
description: Adds what is worth recalling to this turn, as transient input.
failure_policy: soft
capabilities: ["agents.run:*"] # used only with `learn_with: host`, to ask this core's model
