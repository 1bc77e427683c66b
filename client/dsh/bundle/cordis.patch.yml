- insert:
    - id: ctxkeep
      name: ctxkeep-dsh
