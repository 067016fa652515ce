// Inserts rows through clickhouse-go. OtherLanguagesTest describes the arguments and the output.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
)

func main() {
	url, database, method, pairs := os.Args[1], os.Args[2], os.Args[3], os.Args[4:]
	compressions := map[string]clickhouse.CompressionMethod{
		"plain": clickhouse.CompressionNone,
		"lz4":   clickhouse.CompressionLZ4,
		"gzip":  clickhouse.CompressionGZIP,
	}
	conn, err := clickhouse.Open(&clickhouse.Options{
		Protocol: clickhouse.HTTP,
		Addr:     []string{strings.TrimPrefix(url, "http://")},
		Auth: clickhouse.Auth{
			Database: database,
			Username: os.Getenv("CLICKHOUSE_USER"),
			Password: os.Getenv("CLICKHOUSE_PASSWORD"),
		},
		Compression: &clickhouse.Compression{Method: compressions[method], Level: 3},
	})
	check(err)

	ctx := context.Background()
	batch, err := conn.PrepareBatch(ctx, "INSERT INTO usage")
	check(err)
	for _, pair := range pairs {
		id, digits, _ := strings.Cut(pair, "=")
		amount, err := strconv.ParseInt(digits, 10, 64)
		check(err)
		check(batch.Append(id, amount))
	}
	check(batch.Send())

	var total int64
	check(conn.QueryRow(ctx, "SELECT sum(amount) FROM usage").Scan(&total))
	fmt.Println(total)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
