package io.hapax.store.table;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Optional;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TtlRulesTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            MergeTree ORDER BY ttl SETTINGS a = 1 |
            MergeTree ORDER BY id TTL at TO DISK 'cold', at + 1 RECOMPRESS CODEC(ZSTD(1)) |
            MergeTree ORDER BY id TTL plus(at, 1) SETTINGS a = 1, b = 2 | ((plus(at, 1)) <= now() AND (1))
            MergeTree ORDER BY id TTL a WHERE k IN (1, 2), b TO VOLUME 'v', ttl | ((a) <= now() AND (k IN (1, 2))) OR ((ttl) <= now() AND (1))
            """)
    void onlyRulesThatDeleteMakeARowDue(String engineClause, String condition) {
        assertThat(TtlRules.dueCondition(engineClause)).isEqualTo(Optional.ofNullable(condition));
    }
}
