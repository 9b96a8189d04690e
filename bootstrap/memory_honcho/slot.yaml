entrypoint: module:process
description: Tells the model about its memory and, where only the operator can chat, adds their profile.
failure_policy: soft
capabilities: []
