// Uses a Weir server through lib/pq or pgx, and prints what it finds: main pq|pgx DSN
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/lib/pq"
)

const (
	create = "CREATE TABLE t (id BIGINT, ts TIMESTAMP, price DECIMAL(10, 2), load DOUBLE, name TEXT, ok BOOLEAN, doc JSON)"
	insert = "INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6, $7)"
	query  = "SELECT ts, price, load, name, ok, doc ->> 'a' FROM t WHERE id = $1 AND ts >= $2 LIMIT $3"
	tables = "SELECT table_name FROM information_schema.tables WHERE table_name = $1"
)

var (
	ctx    = context.Background()
	moment = time.Date(2026, 1, 1, 12, 0, 0, 123456000, time.FixedZone("", 2*3600))
	values = []any{1, moment, 12.5, 0.1, "it's é", true, `{"a": 7}`}
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func printRow(row interface{ Scan(...any) error }) {
	var ts time.Time
	var price, load float64
	var name, field string
	var ok bool
	check(row.Scan(&ts, &price, &load, &name, &ok, &field))
	fmt.Println(ts.Equal(moment), price, load, name, ok, field)
}

func printValue[T any](row interface{ Scan(...any) error }) {
	var value T
	check(row.Scan(&value))
	fmt.Println(value)
}

func usePq(dsn string) {
	db := must(sql.Open("postgres", dsn+" sslmode=disable"))
	check(db.Ping())
	must(db.Exec(create))
	fmt.Println(must(must(db.Exec(insert, values...)).RowsAffected()))
	printRow(db.QueryRow(query, 1, moment, 5))

	block := must(db.Begin())
	copyIn := must(block.Prepare(pq.CopyIn("t", "name", "id", "ts")))
	for id := 2; id <= 1000; id++ {
		must(copyIn.Exec("a\tb", id, moment))
	}
	must(copyIn.Exec())
	check(block.Commit())
	printValue[int](db.QueryRow("SELECT sum(id) FROM t WHERE ts = $1", moment))
	printValue[string](db.QueryRow(tables, "t"))

	_, err := db.Exec("SELECT nothing FROM t")
	fmt.Println(err.(*pq.Error).Code)
	brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	_, err = db.ExecContext(brief, "SELECT count(*) FROM t a, t b, t c, t d")
	fmt.Println(err != nil)
}

func usePgx(dsn string) {
	db := must(pgx.Connect(ctx, dsn))
	check(db.Ping(ctx))
	must(db.Exec(ctx, create))
	// pgx sends the clock time of a TIMESTAMP and drops its zone.
	utc := moment.UTC()
	values[1] = utc
	fmt.Println(must(db.Exec(ctx, insert, values...)).RowsAffected())
	printRow(db.QueryRow(ctx, query, 1, utc, 5))

	batch := &pgx.Batch{}
	for id := 2; id <= 500; id++ {
		batch.Queue("INSERT INTO t (id, ts) VALUES ($1, $2)", id, utc)
	}
	check(db.SendBatch(ctx, batch).Close())
	rows := pgx.CopyFromSlice(500, func(i int) ([]any, error) { return []any{"x", 501 + i, utc, 1.25}, nil })
	must(db.CopyFrom(ctx, pgx.Identifier{"public", "t"}, []string{"name", "id", "ts", "price"}, rows))
	printValue[int](db.QueryRow(ctx, "SELECT sum(id) FROM t WHERE ts = $1", pgx.QueryExecModeSimpleProtocol, utc))
	printValue[string](db.QueryRow(ctx, tables, "t"))

	var failure *pgconn.PgError
	_, err := db.Exec(ctx, "SELECT nothing FROM t")
	errors.As(err, &failure)
	fmt.Println(failure.Code)

	must(db.Exec(ctx, "CREATE STREAM s (ts TIMESTAMP, v INTEGER); CREATE VIEW latest AS SELECT v FROM s [ROWS 1]"))
	must(db.Exec(ctx, "INSERT INTO s VALUES ('2026-01-01', 7); FLUSH"))
	live := must(db.Query(ctx, "SUBSCRIBE latest"))
	fmt.Println(live.Next() && must(live.Values())[2] == int32(7))
	check(db.PgConn().CancelRequest(ctx))
	live.Close()
}

func main() {
	map[string]func(string){"pq": usePq, "pgx": usePgx}[os.Args[1]](os.Args[2])
}
