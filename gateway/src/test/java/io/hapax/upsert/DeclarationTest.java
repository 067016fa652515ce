package io.hapax.upsert;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.sql.TableName;
import io.hapax.upsert.ddl.StatementReader;
import io.hapax.upsert.ddl.TableStatement;
import io.hapax.upsert.merge.AutoPartitions;
import io.hapax.upsert.merge.Declaration;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.time.Instant;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class DeclarationTest {
    private static final String COLUMNS = "(k INT, ds STRING, n INT, s STRING, PRIMARY KEY (k, ds) NOT ENFORCED)";

    private static StatementReader reader(String sql) {
        byte[] bytes = sql.getBytes(UTF_8);
        return new StatementReader(bytes, bytes.length);
    }

    private static Declaration declare(String sql) throws IOException {
        StatementReader reader = reader(sql);
        assertThat(reader.table()).isPresent();
        return ((TableStatement.Create) reader.statement()).declaration();
    }

    private static UpsertSchema rules(String rest) throws IOException {
        return new UpsertSchema(declare("CREATE TABLE t " + rest));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            BIGINT                               | Nullable(Int64)
            int NOT NULL                         | Int32
            STRING                               | Nullable(String)
            String                               | String
            String NULL                          | Nullable(String)
            VARCHAR(2147483647)                  | Nullable(String)
            DATE                                 | Nullable(Date32)
            Date                                 | Date
            DECIMAL                              | Nullable(Decimal(10, 0))
            DOUBLE PRECISION                     | Nullable(Float64)
            TIMESTAMP                            | Nullable(DateTime64(6, 'UTC'))
            TIMESTAMP(3) WITH LOCAL TIME ZONE    | Nullable(DateTime64(3))
            MAP<STRING, ARRAY<INT NOT NULL>>     | Map(String, Array(Int32))
            ROW<a INT, b Bool>                   | Tuple(`a` Nullable(Int32), `b` Bool)
            LowCardinality(Nullable(String))     | LowCardinality(Nullable(String))
            """)
    void typesAreReadAsFlinkOrClickHouseWritesThem(String written, String meant) throws IOException {
        Declaration table = declare("CREATE TABLE t (k INT, v " + written + ", PRIMARY KEY (k) NOT ENFORCED)");
        assertThat(table.columns()).map(Declaration.Field::type).containsExactly("Int32", meant);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "CREATE TABLE t (k Int32, PRIMARY KEY (k)) ENGINE = MergeTree",
                "CREATE TABLE t (k Int32 PRIMARY KEY, enforced Bool, c Bool DEFAULT NOT enforced)",
                "CREATE TABLE t (k Int32) ENGINE = Memory AS WITH ('a' = 'b') AS c SELECT c",
                "CREATE TABLE t (k String COMMENT 'PRIMARY KEY (k) NOT ENFORCED') ORDER BY k",
                "CREATE TABLE t AS other",
                "DELETE",
                "SELECT 1"
            })
    void statementsOfClickHouseAreLeftAlone(String sql) {
        assertThat(reader(sql).table()).isEmpty();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            'bucket.nmu' = '4'                                                  | 'bucket.nmu' is unknown
            'bucket.num' = '0', 'table.log.ttl' = 'soon'                        | 'bucket.num' must be a whole number from 1 to 128, not '0'; option 'table.log.ttl'
            'bucket.num' = '1', 'bucket.num' = '2'                              | 'bucket.num' is set twice
            'bucket.key' = 'ds'                                                 | 'bucket.key' may name only
            'table.merge-engine' = 'newest'                                     | 'table.merge-engine' must be one of
            'table.merge-engine' = 'versioned'                                  | needs the option 'table.merge-engine.versioned.ver-column'
            'table.merge-engine' = 'versioned', 'table.merge-engine.versioned.ver-column' = 's' | ver-column' must be one column outside the key that is INT
            'table.merge-engine' = 'first_row', 'auto-increment.fields' = 'n'   | 'auto-increment.fields' cannot be used
            'table.merge-engine' = 'aggregation', 'table.changelog.image' = 'WAL' | 'table.changelog.image' cannot be 'WAL'
            'table.merge-engine' = 'aggregation', 'fields.k.agg' = 'sum'        | 'fields.k.agg' cannot be set for a key
            'table.merge-engine' = 'aggregation', 'fields.s.agg' = 'sum'        | 'fields.s.agg' cannot be 'sum' for the type String
            'table.datalake.enabled' = 'true'                                   | copies none to a lakehouse
            'index.i' = 'n IN (SELECT 1 FROM other) TYPE minmax'                | cannot hold IN
            'fields.s.codec' = 'LZ4), other String CODEC(LZ4'                   | parentheses do not match
            'projection.p' = 'SELECT s'                                         | must be SELECT columns ORDER BY
            'fields.n.agg' = 'sum'                                              | 'fields.n.agg' is unknown, or does not apply
            'auto-increment.fields' = 'k'                                       | 'auto-increment.fields' must be one column outside the key
            'auto-increment.fields' = 'n,s'                                     | 'auto-increment.fields' must be one column
            'event-id.field' = 'nowhere'                                        | 'event-id.field' must be one column
            'table.auto-partition.enabled' = 'true', 'table.auto-partition.key' = 'k' | needs a STRING column in PARTITIONED BY
            'table.auto-partition.enabled' = 'true', 'table.auto-partition.time-format' = 'yyyy-MM' | time-format' must be a pattern
            'table.auto-partition.enabled' = 'true', 'table.auto-partition.time-zone' = 'Mars' | time-zone' must be a time zone
            """)
    void aBadOptionIsRefusedByName(String options, String reason) {
        assertThatThrownBy(() -> rules(COLUMNS + " PARTITIONED BY (ds) WITH (" + options + ")"))
                .hasMessageContaining(reason);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            (k INT) WITH ('bucket.num' = '1')                                       | needs a PRIMARY KEY
            (k INT, PRIMARY KEY (k)) WITH ('bucket.num' = '1')                      | expected NOT ENFORCED
            (k INT, PRIMARY KEY (j) NOT ENFORCED)                                   | unknown column 'j'
            (k DOUBLE, PRIMARY KEY (k) NOT ENFORCED)                                | key column 'k' is unsupported
            (k Nullable(Int8), PRIMARY KEY (k) NOT ENFORCED)                        | key column 'k' cannot be nullable
            (k INT, k INT, PRIMARY KEY (k) NOT ENFORCED)                            | 'k' is declared twice
            (k INT, _bucket INT, PRIMARY KEY (k) NOT ENFORCED)                      | '_bucket' is reserved
            (k INT, v INT DEFAULT 1, PRIMARY KEY (k) NOT ENFORCED)                  | at: DEFAULT 1
            (k INT, ds STRING, PRIMARY KEY (k) NOT ENFORCED) PARTITIONED BY (ds)    | partition column 'ds' must be in the primary key
            (ds STRING, PRIMARY KEY (ds) NOT ENFORCED) PARTITIONED BY (ds)          | a column that is not a partition column
            """)
    void aBrokenRuleIsRefusedByName(String rest, String reason) {
        assertThatThrownBy(() -> rules(rest)).hasMessageContaining(reason);
    }

    @Test
    void theShownStatementDeclaresTheSameTable() throws IOException {
        Declaration table = declare("""
                CREATE TABLE t (`a``b` INT COMMENT 'it''s', ds STRING, v ARRAY<DATE>, CONSTRAINT pk PRIMARY KEY (ds, `a``b`) NOT ENFORCED)
                COMMENT 'a\\\\' PARTITIONED BY (ds) WITH ('table.log.ttl' = '1 h');""");
        assertThat(declare(table.sql(new TableName("d", "t")))).isEqualTo(table);
    }

    @ParameterizedTest
    @CsvSource({
        "HOUR, 0, 2024-09-19T22:30:00Z, 2024091922, 2024091921",
        "DAY, 0, 2024-09-19T22:30:00Z, 20240919, 20240918",
        "DAY, 3, 2024-11-11T00:00:00Z, 20241108, 20241107",
        "MONTH, 0, 2024-09-19T22:30:00Z, 202409, 202408",
        "QUARTER, 2, 2024-09-19T22:30:00Z, 20241, 20234",
        "YEAR, 0, 2024-09-19T22:30:00Z, 2024, 2023"
    })
    void partitionsAreNamedAndKeptByTheirUnit(String unit, int retained, Instant now, String oldest, String expired)
            throws IOException {
        AutoPartitions periods =
                rules(COLUMNS + """
                PARTITIONED BY (ds) WITH ('table.auto-partition.enabled' = 'true', 'table.auto-partition.time-zone' = 'UTC',
                'table.auto-partition.time-unit' = '%s', 'table.auto-partition.num-retention' = '%d')""".formatted(unit, retained)).autoPartitions.orElseThrow();

        assertThat(periods.oldest(now)).isEqualTo(oldest);
        periods.check(oldest, now);
        assertThatThrownBy(() -> periods.check(expired, now)).hasMessageContaining("has expired");
        assertThatThrownBy(() -> periods.check(oldest + "x", now)).hasMessageContaining("malformed");
    }
}
