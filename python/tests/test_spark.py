"""Spark gives what one machine gives. The executors are real processes."""

import os
import re
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from serving import free_port
from test_docs import examples

import pgts
from pgts.spark import _pricing, _train

ARMS = ["a", "b", "c"]
ROWS = 24_000
COLUMNS = {"context": ["device", "age"], "seed": 1}


@pytest.fixture(scope="module")
def spark(lacking):
    if shutil.which("java") is None and "JAVA_HOME" not in os.environ:
        lacking("Java is not installed, so Spark is not tested")
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
        patch.setenv("JAVA_TOOL_OPTIONS", quick)
        session = (
            SparkSession.builder.master("local-cluster[2,1,1024]")
            .config("spark.ui.enabled", "false")
            .config("spark.ui.showConsoleProgress", "false")
            .config("spark.sql.shuffle.partitions", "2")
            .config("spark.locality.wait", "0")
            .config("spark.task.maxFailures", "2")
            .config("spark.plugins", "org.apache.spark.sql.connect.SparkConnectPlugin")
            .config("spark.connect.grpc.binding.address", "127.0.0.1")
            .config("spark.connect.grpc.binding.port", free_port())
            .getOrCreate()
        )
        yield session
        session.stop()


def make_log(seed):
    """Uniform choices. "b" is best on iOS, and "c" gains with age."""
    rng = np.random.default_rng(seed)
    arm, device = rng.choice(ARMS, ROWS), rng.choice(["ios", "web"], ROWS)
    age = rng.integers(18, 80, ROWS)
    odds = -2 + (arm == "b") * (device == "ios") + (arm == "c") * (age - 50) / 30
    clicked = rng.random(ROWS) < 1 / (1 + np.exp(-odds))
    columns = {"customer": 2**60 + np.arange(ROWS), "at": np.arange(ROWS), "arm": arm}
    columns["visitor"] = rng.integers(0, 2000, ROWS)
    columns |= {"device": device, "age": age, "propensity": 1 / 3, "reward": clicked.astype(int)}
    return pd.DataFrame(columns | {"spent": clicked * rng.gamma(2, np.where(arm == "a", 30, 10))})


def log_loss(bandit, log):
    return pgts.evaluate(log, bandit).log_loss


# One test, so that however the tests are shared out, only one cluster starts.
def test_spark(spark, tmp_path, subtests, monkeypatch, run):
    log = make_log(1)
    (folder := tmp_path / "log").mkdir()
    for part in range(3):
        log[part * ROWS // 3 : (part + 1) * ROWS // 3].to_parquet(folder / f"{part}.parquet")
    spark.conf.set("spark.sql.files.minPartitionNum", "3")
    frame = spark.read.parquet(str(folder))
    assert frame.rdd.getNumPartitions() == 3
    bandit = pgts.train(log[:3000], floor=0.1, **COLUMNS)
    monkeypatch.setattr(_pricing, "PRICED_ROWS", 5000)
    for check in (decisions, capacities, evaluation, bad_rows, other_types):
        with subtests.test(check.__name__):
            check(frame, log, bandit)
    with subtests.test("its files"):
        files(frame, bandit, tmp_path)
    with subtests.test("training"):
        training(frame, log, monkeypatch)
    with subtests.test("the manual, under Spark Connect"):
        manual(spark.conf.get("spark.connect.grpc.binding.port"), run, tmp_path)
    with subtests.test("a killed executor"):
        killed_executor(frame, log, bandit, tmp_path / "killed")


def collected(decisions):
    return decisions.toArrow().sort_by("id").to_pandas()


def decisions(frame, log, bandit):
    expected = bandit.choose_frame(ARMS, log, id="customer", keep="age", draws=128).to_pandas()
    found = pgts.spark.choose(frame.repartition(2), bandit, ARMS, "customer", keep="age", draws=128)
    pd.testing.assert_frame_equal(collected(found), expected)


def capacities(frame, log, bandit):
    rows = frame.selectExpr("*", "age < 70 AS may")
    options = {"eligible": {"c": "may"}, "capacity": {"b": 3000}}
    found = collected(pgts.spark.choose(rows, bandit, ARMS, id="customer", **options))
    local = bandit.choose_frame(ARMS, log.assign(may=log.age < 70), "customer", **options)
    # Only the row that the price leaves indifferent may go either way.
    assert (found.arm != local["arm"].to_pandas()).sum() <= 1
    assert (found.arm == "b").sum() in (2999, 3000, 3001)
    assert not ((found.arm == "c") & (log.age >= 70)).any()
    # If propensities are true, the weights of an arm's rows add up to the rows that could get it.
    for arm, could in {"a": ROWS, "b": ROWS, "c": (log.age < 70).sum()}.items():
        weights = (found.arm == arm) / found.propensity
        assert abs(weights.sum() - could) < 4 * weights.std() * ROWS**0.5


def assert_same(found, expected):
    assert (found.events, found.verdict) == (expected.events, expected.verdict)
    for name in ("ips", "snips", "dr", "logged", "difference"):
        assert vars(getattr(found, name)) == pytest.approx(vars(getattr(expected, name)), rel=1e-9)


def evaluation(frame, log, bandit):
    # The first partition holds no event of this period.
    options = {"time": "at", "since": 10_000, "against": pgts.Always("b"), "unit": "visitor"}
    found = pgts.spark.evaluate(frame, bandit, **options)
    assert_same(found, pgts.evaluate(log, bandit, **options))


def bad_rows(frame, log, bandit):
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql import functions

    bad = frame.withColumn("reward", functions.expr("IF(at % 10000 = 7, 2, reward)"))
    with pytest.raises(ValueError, match=r"reward.* 2"):
        pgts.spark.evaluate(bad, bandit, arms=ARMS)
    found = pgts.spark.evaluate(bad, bandit, arms=ARMS, skip_bad_lines=True)
    assert (found.events, found.skipped) == (ROWS - 3, 3)
    odd = frame.selectExpr(
        "customer", "UPPER(device) AS device", "IF(at % 10000 = 7, DOUBLE('inf'), age) AS age"
    )
    with pytest.warns(UserWarning) as notes:
        pgts.spark.choose(odd, bandit, ARMS, "customer", skip_bad_lines=True)
    said = " ".join(str(note.message) for note in notes)
    assert "IOS" in said and re.search("skipped 3 bad rows.*whose key is `\\d+`.*age", said)
    with pytest.raises(ValueError, match="no column 'item'"):
        pgts.spark.train(frame, arm="item")
    with pytest.raises(ValueError, match=r"'age'.*vector_to_array"):
        pgts.spark.train(
            frame.withColumn("age", array_to_vector(functions.array("age"))), **COLUMNS
        )


def other_types(frame, log, bandit):
    times = {
        "joined": "timestamp_seconds(at)",
        "local": "to_timestamp_ntz('2024-01-31 18:30')",
        "visits": "array(timestamp_seconds(at))",
        "wait": "make_dt_interval(0, 1)",
    }
    rows = frame.where("at < 9").selectExpr("*", *(f"{of} AS {name}" for name, of in times.items()))
    found = pgts.spark.choose(rows, bandit, ARMS, "customer", keep=list(times))
    assert found.dtypes[4:] == rows.select(*times).dtypes
    assert found.sort("id").select(*times).collect() == rows.sort("at").select(*times).collect()
    for arm in ("arm = 'a'", "CAST(at % 3 / 2 AS DECIMAL(4, 2))"):
        rows = frame.where("at < 300").selectExpr(f"{arm} AS arm", "reward", "propensity")
        found, local = (
            pgts.spark.evaluate(rows, "uniform"),
            pgts.evaluate(rows.toArrow(), "uniform"),
        )
        assert vars(found.ips) == pytest.approx(vars(local.ips), rel=1e-9)


def files(frame, bandit, folder):
    """A stream's folder, with INT96 times and ML vectors, and a batch that was not committed."""
    from pyspark.ml.linalg import Vectors

    spark, source, sink = frame.sparkSession, str(folder / "source"), folder / "sink"
    vectors = [Vectors.sparse(3, {2: 0.5}), Vectors.dense(1, 2, 3)]
    rows = spark.createDataFrame([("a", 1, vector) for vector in vectors], ["arm", "reward", "v"])
    rows = rows.selectExpr("*", "to_timestamp('2500-01-01 12:00:00Z') AS expires")
    rows.repartition(2).write.parquet(source)
    spark.conf.set("spark.sql.streaming.fileSink.log.compactInterval", "2")
    stream = spark.readStream.option("maxFilesPerTrigger", 1).schema(rows.schema).parquet(source)
    writer = stream.writeStream.option("checkpointLocation", str(folder / "checkpoint"))
    writer.trigger(availableNow=True).start(str(sink)).awaitTermination()
    shutil.copy(next(sink.glob("part-*")), sink / "part-00000-rerun.parquet")
    assert pgts.train(sink, context="v").totals().trials == 2
    kept = bandit.choose_frame(ARMS, sink, keep="expires")["expires"]
    assert [time.year for time in kept.to_pylist()] == [2500, 2500]
    decisions = bandit.choose_batch(ARMS, spark.read.parquet(str(sink)).select("v").toArrow())
    assert sorted(decision.context["v"] for decision in decisions) == [[0, 0, 0.5], [1, 2, 3]]


def training(frame, log, monkeypatch):
    later, local = make_log(2), pgts.train(log, time="at", **COLUMNS)
    assert pgts.spark.train(frame, time="at", **COLUMNS).to_bytes() == local.to_bytes()
    monkeypatch.setattr(_train, "SAMPLE_ROWS", 300)
    trained = pgts.spark.train(frame, time="at", max_passes=5, **COLUMNS)
    assert (trained.totals().trials, trained.totals().successes) == (ROWS, log.reward.sum())
    # A model that had learnt no more than the sample would fail.
    sampled = pgts.train(log[:450], **COLUMNS)
    assert log_loss(trained, later) < 1.005 * log_loss(local, later) < log_loss(sampled, later)


def manual(port, run, folder):
    """In a process of its own, since one process cannot have both kinds of session."""
    [example] = examples("spark.md", "python")
    start = (
        "from pyspark.sql import SparkSession\n"
        f"spark = SparkSession.builder.remote('sc://127.0.0.1:{port}').getOrCreate()\n"
        f"log = customers = spark.read.parquet({str(folder / 'log')!r})\n"
    )
    refused = (
        "try: pgts.spark.train(log, reward='age')\n"
        "except ValueError as error: print('refused:', error)"
    )
    program = start + example.replace('"offers"', repr(str(folder / "offers"))) + refused
    assert re.search(r"^better .*\nrefused: .*reward", run("-c", program).stdout)
    assert len(pd.read_parquet(folder / "offers")) == ROWS


def killed_executor(frame, log, bandit, mark):
    def kill_once(batches):
        from pyspark import TaskContext

        for batch in batches:
            yield batch
            if TaskContext.get().partitionId() == 1 and not mark.exists():
                mark.touch()
                # A worker's parent is PySpark's daemon, and that one's is the executor.
                executor = int(Path(f"/proc/{os.getppid()}/stat").read_text().split()[3])
                assert b"ExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes()
                os.kill(executor, signal.SIGKILL)
                os._exit(1)

    found = pgts.spark.evaluate(frame.mapInArrow(kill_once, frame.schema), bandit, arms=ARMS)
    assert mark.exists()
    assert_same(found, pgts.evaluate(log, bandit))
