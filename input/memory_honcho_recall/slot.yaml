entrypoint: module:process
description: Adds what is worth recalling to this turn, as transient input.
failure_policy: soft
capabilities: []
