import java.io.StringReader;
import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;
import org.postgresql.PGConnection;

/** Uses a Weir server through the JDBC driver, and prints what it finds: UseJdbc URL PASSWORD */
public class UseJdbc {
    static final LocalDateTime MOMENT = LocalDateTime.parse("2026-01-01T10:00:00.123456");

    static void print(ResultSet rows, String... columns) throws SQLException {
        while (rows.next()) {
            var cells = new ArrayList<String>();
            for (String column : columns) cells.add(rows.getString(column));
            System.out.println(String.join(" ", cells));
        }
    }

    static void load(Connection db) throws Exception {
        db.createStatement().execute("CREATE TABLE my_table (id INTEGER, ts TIMESTAMP, price DECIMAL(10, 2), "
                + "name TEXT, day DATE); CREATE STREAM s (ts TIMESTAMP, v INTEGER); "
                + "CREATE VIEW latest AS SELECT v FROM s [ROWS 1]; INSERT INTO s VALUES ('2026-01-01', 7); FLUSH");
        db.setAutoCommit(false);
        var insert = db.prepareStatement("INSERT INTO my_table VALUES (?, ?, ?, ?, ?)");
        for (int id = 1; id <= 300; id++) {
            insert.setInt(1, id);
            insert.setObject(2, MOMENT);
            insert.setBigDecimal(3, new BigDecimal("-12.50"));
            insert.setString(4, id % 2 == 0 ? null : "it's");
            insert.setDate(5, java.sql.Date.valueOf("2026-03-04"));
            insert.addBatch();
        }
        System.out.println(Arrays.stream(insert.executeBatch()).sum());
        var copy = db.unwrap(PGConnection.class).getCopyAPI();
        System.out.println(copy.copyIn("COPY my_table (id) FROM STDIN WITH CSV", new StringReader("1001\n1002\n")));
        db.commit();
    }

    static void read(Connection db) throws SQLException {
        // After five runs the driver names the statement, and asks for the binary format.
        var query = db.prepareStatement("SELECT * FROM my_table WHERE id = ? AND ts > ?");
        var seen = new HashSet<String>();
        for (int id = 1; id < 20; id += 2) {
            query.setInt(1, id);
            query.setTimestamp(2, Timestamp.from(Instant.parse("2026-01-01T10:00:00Z")));
            var row = query.executeQuery();
            row.next();
            seen.add(row.getObject(2, LocalDateTime.class) + " " + row.getBigDecimal(3) + " " + row.getString(4) + " "
                    + row.getDate(5));
        }
        System.out.println(seen);
        System.out.println(db.prepareStatement("SELECT 1 FROM my_table WHERE price > ?")
                .getParameterMetaData().getParameterTypeName(1));

        var paged = db.createStatement();
        paged.setFetchSize(100);
        int count = 0;
        for (var rows = paged.executeQuery("SELECT id FROM my_table"); rows.next();) count++;
        System.out.println(count);
        var live = paged.executeQuery("SUBSCRIBE latest");
        live.next();
        System.out.println(live.getInt("v"));
        db.rollback();
    }

    static void lookUp(Connection db) throws SQLException {
        var catalog = db.getMetaData();
        print(catalog.getTables(null, "public", "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE");
        print(catalog.getColumns(null, null, "my\\_table", "%"), "COLUMN_NAME", "TYPE_NAME", "ORDINAL_POSITION");
        print(catalog.getColumns(null, null, "my_table", "price"), "COLUMN_SIZE", "DECIMAL_DIGITS");
        print(catalog.getSchemas(null, "pub%"), "TABLE_SCHEM");
        print(catalog.getPrimaryKeys(null, null, "my_table"), "COLUMN_NAME");
        print(catalog.getImportedKeys(null, null, "my_table"), "FK_NAME");
        System.out.println(db.getSchema() + " " + db.getTransactionIsolation() + " " + db.isValid(10));
    }

    public static void main(String[] arguments) throws Exception {
        TimeZone.setDefault(TimeZone.getTimeZone("Asia/Tokyo"));
        try (var db = DriverManager.getConnection(arguments[0], "weir", arguments[1])) {
            load(db);
            read(db);
            lookUp(db);
            var endless = db.createStatement();
            endless.setQueryTimeout(1);
            endless.execute("SUBSCRIBE s");
        } catch (SQLException failure) {
            if (!"57014".equals(failure.getSQLState())) throw failure;
            System.out.println("cancelled");
        }
    }
}
