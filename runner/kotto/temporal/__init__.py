"""Runs on a Temporal cluster, where workers own the code and the keys.

cluster = Cluster("localhost:7233")
cluster.serve("refunds", Refunds)                     # on each worker
cluster.run("t-812", "refunds", "Refund order 7.")    # anywhere
"""

from importlib.util import find_spec as _find_spec

from kotto._errors import UsageError as _UsageError

if _find_spec("temporalio") is None:
    raise _UsageError("Temporal needs the extra `temporal`. Run `pip install 'kotto[temporal]'`.")

from kotto.temporal._cluster import Cluster
from kotto.temporal._protocol import ClusterError

__all__ = ["Cluster", "ClusterError"]
