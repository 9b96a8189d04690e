entrypoint: module:process
description: Cleans the completed turn, makes it durable and queues it for Honcho.
failure_policy: soft
capabilities: []
