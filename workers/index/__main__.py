"""The index worker: keeps one store, and answers every client's writes and lookups.

It is a process of its own so that the store has one writer, and no caller waits on SQLite.
"""

import os
import sys
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # numpy would start a thread for each core, unused

from ctxkeep.common.processes.worker import Worker
from ctxkeep.workers.index.service import IndexService, Requests
from ctxkeep.workers.index.store.database import Database

sys.setswitchinterval(0.0002)  # a search gets the interpreter back from the indexer at once
worker = Worker("index", {"read": 8, "write": 3, "inspect": 1}, Requests)
store, refusal = sys.argv[3:]
service = IndexService(Database(Path(store), worker.folder, refusal))
worker.serve(service.handle, finish=service.close)
