"""A query's stages as DataFrames. Spark moves and orders blocks of rows, and never looks inside them."""

from collections.abc import Mapping
from functools import partial, reduce

import pyarrow as pa
from pyspark.errors import PySparkTypeError
from pyspark.sql import Column, DataFrame, SparkSession, is_remote, types
from pyspark.sql import functions as sf
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_type

from weir import _native
from weir._errors import UsageError
from weir._result import _reading
from weir._spark_worker import BLOCKS, Job, Recipe, Source, run_part, run_pieces
from weir._stages import Split
from weir.spark import Input


class Driver:
    def __init__(self, query: str, inputs: Mapping[str, Input], memory: int | str | None) -> None:
        for name, each in inputs.items():
            _check_frame(name, each.frame)
        if len({name.lower() for name in inputs}) < len(inputs):
            raise UsageError("two inputs have one name, as names match in any letter case")
        self.frames = {name: each.frame for name, each in inputs.items()}
        sources = {name: _describe(each) for name, each in inputs.items()}
        self.recipe = Recipe(query, sources, memory)
        _check_statements(self.recipe)
        self.result = self.recipe.prepare()[1]
        self.split = Split.of(self.result)
        read = {stage.source for stage in self.split.stages if stage.source}
        if self.result.is_live or read - set(inputs):
            raise UsageError("on Spark a query reads only DataFrames; load the file with spark.read, and name that")
        self.reads_input = bool(read)

    def explain(self, index: int = 0, depth: int = 0) -> str:
        stage = self.split.stages[index]
        own = "  " * depth + stage.text + (", and broadcasts it" if stage.is_broadcast else "")
        return "\n".join([own, *(self.explain(feeder, depth + 1) for feeder in self.split.feeders(index))])

    def build(self, partitions: int | None) -> DataFrame:
        session = next(iter(self.frames.values())).sparkSession if self.frames else SparkSession.active()
        if partitions is None:
            partitions = _usual_partitions(session)
        if not isinstance(partitions, int) or partitions < 1:
            raise UsageError("partitions must be a whole number above 0")
        with _reading(_native.stream(self.result._query)) as reader:
            fields = list(reader.schema)
        # Spark finds columns by name, which need be neither plain nor unique.
        schema = pa.schema((f"c{i}", self._output_type(field)) for i, field in enumerate(fields))
        job = Job(self.recipe, self.split, partitions, schema)
        return self._stage(session, job, 0).toDF(*(field.name for field in fields))

    def _output_type(self, field: pa.Field) -> pa.DataType:
        if pa.types.is_duration(field.type):
            return pa.duration("us")
        if not pa.types.is_timestamp(field.type):
            return field.type
        read = [
            column
            for stage in self.split.stages
            if stage.source
            for column, is_read in zip(self.recipe.sources[stage.source].schema, stage.reads, strict=True)
            if is_read and pa.types.is_timestamp(column.type)
        ]
        models = [column for column in read if column.name.lower() == field.name.lower()] or read
        return pa.timestamp("us", "UTC" if any(column.type.tz for column in models) else None)

    def _stage(self, session: SparkSession, job: Job, index: int) -> DataFrame:
        stage = self.split.stages[index]
        schema = from_arrow_schema(BLOCKS if index else job.schema, prefer_timestamp_ntz=True)
        if stage.source is None:
            return self._blocks_for(session, job, index).mapInArrow(partial(run_part, job, index), schema)
        frame = self.frames[stage.source]
        numbered = frame.toDF(*(f"c{i}" for i in range(len(stage.reads))))
        columns = [_sent(numbered.schema[i]) for i, is_read in enumerate(stage.reads) if is_read]
        return numbered.select(*columns or [sf.lit(True)]).mapInArrow(partial(run_pieces, job, index), schema)

    def _blocks_for(self, session: SparkSession, job: Job, index: int) -> DataFrame:
        """One partition for each part, which starts with a row that has no block, so that an empty part runs too."""
        parts = 1 if self.split.stages[index].is_single else job.parts
        dealt = [_markers(session, parts, stage=0)]
        broadcast: list[DataFrame] = []
        for feeder in self.split.feeders(index):
            is_broadcast = self.split.stages[feeder].is_broadcast
            (broadcast if is_broadcast else dealt).append(self._stage(session, job, feeder))
        if broadcast:
            dealt.append(_markers(session, parts, stage=-1))
        blocks = reduce(DataFrame.union, dealt).repartitionById(parts, "part")
        if broadcast:
            # The second marker of each part gives way to all the broadcast blocks. Spark would fold a plain -1 into
            # the condition, and then test every pair of rows.
            shared = reduce(DataFrame.union, broadcast).toDF(*(f"shared_{name}" for name in BLOCKS.names))
            marked = sf.broadcast(shared.withColumn("marker", sf.least(sf.lit(-1), "shared_stage")))
            blocks = blocks.join(marked, sf.col("stage") == sf.col("marker"), "left").select(
                "part", *(sf.coalesce(f"shared_{name}", name).alias(name) for name in BLOCKS.names[1:])
            )
        return blocks.sortWithinPartitions("stage", "task", "position").select("part", "block")


def _usual_partitions(session: SparkSession) -> int:
    """The cluster's cores, where those are known beforehand."""
    if is_remote() or str(session.conf.get("spark.dynamicAllocation.enabled", "false")).lower() == "true":
        return int(str(session.conf.get("spark.sql.shuffle.partitions")))
    return session.sparkContext.defaultParallelism


def _markers(session: SparkSession, parts: int, stage: int) -> DataFrame:
    values = [sf.col("id").cast("int"), sf.lit(stage), sf.lit(0), sf.lit(0).cast("long"), sf.lit(None).cast("binary")]
    return session.range(parts, numPartitions=1).select(*values).toDF(*BLOCKS.names)


def _check_frame(name: str, frame: object) -> None:
    if not isinstance(frame, DataFrame):
        raise TypeError(f"{name} is a {type(frame).__name__}, and not a Spark DataFrame")
    if frame.isStreaming:
        raise UsageError(f"{name} is a streaming DataFrame; Spark runs history, and `weir serve` runs live streams")


def _check_statements(recipe: Recipe) -> None:
    """Every task runs the script, and sees only its own rows."""
    *before, last = _native.commands(recipe.connect()._handle, recipe.query) or ["nothing"]
    if wrong := next((each for each in before if each != "CREATE VIEW"), None if last == "SELECT" else last):
        raise UsageError(f"on Spark the text is one query, after any CREATE VIEW statements, and this has {wrong}")


def _describe(each: Input) -> Source:
    schema = pa.schema((field.name, _arrow_type(field.dataType)) for field in each.frame.schema)
    return Source(schema, each.is_table, each.event_time, each.until)


def _arrow_type(spark_type: types.DataType) -> pa.DataType:
    """Binary stands for whatever Weir lacks, which is an error only for a query that reads it."""
    if isinstance(spark_type, types.YearMonthIntervalType):
        return pa.month_day_nano_interval()
    try:
        return to_arrow_type(spark_type, timezone="UTC")
    except PySparkTypeError:
        return pa.binary()


def _sent(field: types.StructField) -> Column:
    """PyArrow has no arrays of months, so those travel as integers."""
    column = sf.col(field.name)
    is_months = isinstance(field.dataType, types.YearMonthIntervalType)
    return column.cast("interval month").cast("int") if is_months else column
