package io.hapax.store.table;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.parts.Mutation.Effect;
import java.util.Set;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MutationEffectsTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            NONE         | UPDATE note = concat(id, ', id = ') WHERE id = 'a'
            NONE         | (UPDATE note = if(id = 'a', 'x', 'y'), amount = 1 WHERE 1)
            NONE         | DROP COLUMN note
            NONE         | MATERIALIZE INDEX id
            EXPIRES      | (MATERIALIZE TTL)
            DELETES      | (DELETE WHERE 0)
            DELETES      | UPDATE _row_exists = 0 WHERE note = ''
            CHANGES_KEYS | UPDATE note = f(a, b), `id` = 'x' WHERE 1
            CHANGES_KEYS | (MODIFY COLUMN `id` UInt64)
            CHANGES_KEYS | CLEAR COLUMN IF EXISTS id IN PARTITION 1
            CHANGES_KEYS | UPDATE note = 'cut short
            CHANGES_KEYS | SOMETHING NEW
            """)
    void whatIsNotKnownToSpareTheKeysMayChangeThem(Effect effect, String command) {
        assertThat(new MutationEffects(Set.of("id")).ofCommand(command)).isEqualTo(effect);
    }
}
