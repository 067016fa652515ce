// Inserts a batch through clickhouse-go for each line of input. The benchmark's ClientProcess describes that.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

func main() {
	url, database, table := os.Args[1], os.Args[2], os.Args[3]
	count, err := strconv.Atoi(os.Args[4])
	check(err)
	conn, err := clickhouse.Open(&clickhouse.Options{
		Protocol: clickhouse.HTTP,
		Addr:     []string{strings.TrimPrefix(url, "http://")},
		Auth: clickhouse.Auth{
			Database: database,
			Username: os.Getenv("HAPAX_CLICKHOUSE_USER"),
			Password: os.Getenv("HAPAX_CLICKHOUSE_PASSWORD"),
		},
		Settings: clickhouse.Settings{"async_insert": 0},
	})
	check(err)

	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		batch, err := conn.PrepareBatch(context.Background(), "INSERT INTO "+table)
		check(err)
		prefix := lines.Text()
		for row := range count {
			check(batch.Append(
				fmt.Sprintf("%s%06d", prefix, row),
				"customer-"+strconv.Itoa(row*31%999),
				time.Unix(int64(1_800_000_000+row*7919%86_400), 0),
				"meter-"+strconv.Itoa(row%7),
				float64(row)/100))
		}
		check(batch.Send())
		fmt.Println(count)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
