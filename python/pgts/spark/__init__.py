"""Choosing, training and evaluating on Spark frames. It needs the extra `pgts[spark]`.

The engine runs in each partition, through Arrow, so the executors need pgts too. Only the DataFrame
API is used, so it works under Spark Connect, and no rows gather on the driver.
"""

from pgts.spark._choose import choose
from pgts.spark._evaluate import evaluate
from pgts.spark._train import train

__all__ = ["choose", "evaluate", "train"]
