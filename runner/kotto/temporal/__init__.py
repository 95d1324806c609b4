"""Runs on a Temporal cluster, where workers own the code and the keys.

cluster = Cluster("localhost:7233")
cluster.serve("refunds", Refunds)                     # on each worker
cluster.run("t-812", "refunds", "Refund order 7.")    # anywhere
"""

from importlib.util import find_spec as _find_spec

from kotto._errors import UsageError as _UsageError
from kotto._extras import needs as _needs

if _find_spec("temporalio") is None:
    raise _UsageError(_needs("Temporal", "temporal"))

from kotto.temporal._cluster import Cluster
from kotto.temporal._protocol import ClusterError

__all__ = ["Cluster", "ClusterError"]
