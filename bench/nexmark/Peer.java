// Flink on a mini cluster in this process, with parallelism 1, reading tables that are already in memory.
//
// Each line of standard input is one of these, with tabs between its parts:
//   table NAME COLUMNS PATH   loads tab-separated rows, whose times are in milliseconds
//   query SQL                 prints wall seconds, CPU seconds, the net count of rows and each number column's net sum
// The clocks run from the first row that is read until the sink closes, so they leave out planning and start-up.

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.flink.api.common.io.*;
import org.apache.flink.configuration.*;
import org.apache.flink.table.api.*;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.*;
import org.apache.flink.table.connector.source.*;
import org.apache.flink.table.connector.source.lookup.LookupFunctionProvider;
import org.apache.flink.table.data.*;
import org.apache.flink.table.data.util.RowDataUtil;
import org.apache.flink.table.factories.*;
import org.apache.flink.table.functions.*;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.*;

public class Peer implements DynamicTableSourceFactory, DynamicTableSinkFactory {
  static final Map<String, String> SETTINGS = Map.ofEntries(
      Map.entry("parallelism.default", "1"),
      Map.entry("pipeline.object-reuse", "true"),
      Map.entry("state.backend.type", "hashmap"),
      Map.entry("table.exec.mini-batch.enabled", "true"),
      Map.entry("table.exec.mini-batch.allow-latency", "2 s"),
      Map.entry("table.exec.mini-batch.size", "50000"),
      Map.entry("table.local-time-zone", "UTC"),
      Map.entry("jobmanager.bind-host", "127.0.0.1"),
      Map.entry("taskmanager.bind-host", "127.0.0.1"),
      Map.entry("taskmanager.host", "127.0.0.1"),
      Map.entry("rest.bind-address", "127.0.0.1"),
      Map.entry("rest.address", "127.0.0.1"));

  record Moment(long wall, long cpu) {
    static Moment now() {
      return new Moment(System.nanoTime(), ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos());
    }
  }

  static final Map<String, List<RowData>> TABLES = new ConcurrentHashMap<>();
  static final AtomicReference<Moment> START = new AtomicReference<>();
  static volatile String report;

  public static void main(String[] arguments) throws Exception {
    Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> {
      failure.printStackTrace();
      System.exit(1);
    });
    var settings = EnvironmentSettings.newInstance().withConfiguration(Configuration.fromMap(SETTINGS)).build();
    var flink = TableEnvironment.create(settings);
    flink.createTemporarySystemFunction("count_letter", CountLetter.class);
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] parts = line.split("\t");
      if (parts[0].equals("table")) {
        flink.executeSql("CREATE TABLE " + parts[1] + " (" + parts[2] + ") WITH ('connector' = 'memory')");
        var type = (RowType) flink.from(parts[1]).getResolvedSchema().toPhysicalRowDataType().getLogicalType();
        TABLES.put(parts[1], load(type, Path.of(parts[3])));
      } else {
        System.gc();
        START.set(null);
        flink.sqlQuery(parts[1]).executeInsert(TableDescriptor.forConnector("memory").build()).await();
        System.out.println(report);
      }
    }
    System.exit(0);
  }

  static List<RowData> load(RowType type, Path path) throws Exception {
    var serializer = new RowDataSerializer(type);
    try (var lines = Files.lines(path)) {
      return lines.<RowData>map(line -> {
        String[] fields = line.split("\t");
        var row = new GenericRowData(fields.length);
        for (int i = 0; i < fields.length; i++) {
          row.setField(i, switch (type.getTypeAt(i).getTypeRoot()) {
            case BIGINT -> Long.valueOf(fields[i]);
            case VARCHAR -> StringData.fromString(fields[i]);
            default -> TimestampData.fromEpochMillis(Long.parseLong(fields[i]));
          });
        }
        return serializer.toBinaryRow(row).copy();
      }).toList();
    }
  }

  public String factoryIdentifier() { return "memory"; }
  public Set<ConfigOption<?>> requiredOptions() { return Set.of(); }
  public Set<ConfigOption<?>> optionalOptions() { return Set.of(); }

  public DynamicTableSource createDynamicTableSource(Context context) {
    return new Source(context.getObjectIdentifier().getObjectName());
  }

  public DynamicTableSink createDynamicTableSink(Context context) {
    var types = context.getPhysicalRowDataType().getLogicalType().getChildren();
    return new Sink(types.stream().map(LogicalType::getTypeRoot).toArray(LogicalTypeRoot[]::new));
  }

  record Source(String name) implements ScanTableSource, LookupTableSource {
    public ChangelogMode getChangelogMode() { return ChangelogMode.insertOnly(); }
    public ScanRuntimeProvider getScanRuntimeProvider(ScanContext c) { return InputFormatProvider.of(new Scan(name)); }
    public DynamicTableSource copy() { return this; }
    public String asSummaryString() { return name; }

    public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext c) {
      return LookupFunctionProvider.of(new Lookup(name));
    }
  }

  static class Scan extends GenericInputFormat<RowData> implements NonParallelInput {
    final String name;
    transient Iterator<RowData> rows;

    Scan(String name) { this.name = name; }
    public RowData nextRecord(RowData reuse) { return rows.next(); }

    public boolean reachedEnd() {
      if (rows == null) {
        START.compareAndSet(null, Moment.now());
        rows = TABLES.get(name).iterator();
      }
      return !rows.hasNext();
    }
  }

  /** By the first column. */
  public static class Lookup extends LookupFunction {
    final String name;
    final HashMap<Long, List<RowData>> index = new HashMap<>();

    Lookup(String name) { this.name = name; }
    public void open(FunctionContext c) { TABLES.get(name).forEach(row -> index.put(row.getLong(0), List.of(row))); }
    public Collection<RowData> lookup(RowData key) { return index.get(key.getLong(0)); }
  }

  record Sink(LogicalTypeRoot[] types) implements DynamicTableSink {
    public ChangelogMode getChangelogMode(ChangelogMode offered) { return ChangelogMode.all(); }
    public DynamicTableSink copy() { return this; }
    public String asSummaryString() { return "totals"; }

    public SinkRuntimeProvider getSinkRuntimeProvider(DynamicTableSink.Context c) {
      return OutputFormatProvider.of(new Totals(types));
    }
  }

  static class Totals extends RichOutputFormat<RowData> {
    final LogicalTypeRoot[] types;
    final long[] integers;
    final double[] doubles;
    long count;

    Totals(LogicalTypeRoot[] types) {
      this.types = types;
      integers = new long[types.length];
      doubles = new double[types.length];
    }

    public void configure(Configuration c) {}
    public void open(InitializationContext c) {}

    public void writeRecord(RowData row) {
      int sign = RowDataUtil.isAccumulateMsg(row) ? 1 : -1;
      count += sign;
      for (int i = 0; i < types.length; i++) {
        if (types[i] == LogicalTypeRoot.BIGINT) integers[i] += sign * row.getLong(i);
        if (types[i] == LogicalTypeRoot.DOUBLE) doubles[i] += sign * row.getDouble(i);
      }
    }

    public void close() {
      Moment start = START.get(), end = Moment.now();
      var line = new StringBuilder((end.wall - start.wall) / 1e9 + " " + (end.cpu - start.cpu) / 1e9 + " " + count);
      for (int i = 0; i < types.length; i++) {
        if (types[i] == LogicalTypeRoot.BIGINT) line.append(" " + integers[i]);
        if (types[i] == LogicalTypeRoot.DOUBLE) line.append(" " + doubles[i]);
      }
      report = line.toString();
    }
  }

  public static class CountLetter extends ScalarFunction {
    public long eval(String text, String letter) {
      long count = 0;
      for (int i = 0; i < text.length(); i++) count += text.charAt(i) == letter.charAt(0) ? 1 : 0;
      return count;
    }
  }
}
