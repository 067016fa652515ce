package io.hapax.testing;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.EnumMap;
import java.util.Map;
import org.junit.jupiter.api.Test;

class TestEngineTest {
    private static final int READONLY = 164;
    private static final int CANNOT_PARSE = 27;
    private static final int ACCESS_DENIED = 497;
    private static final int AUTHENTICATION_FAILED = 516;

    private final TestEngine engine = TestEngine.shared();

    @Test
    void eachAccountIsAsRestrictedAsItSays() {
        engine.query("CREATE TABLE access.account_check (id UInt8, value UInt8) ORDER BY id");
        Map<Account, Integer> refusals = new EnumMap<>(Account.class);

        for (Account account : Account.values()) {
            if (account != Account.RATIONED) { // Its quota is left to the test that needs it.
                Reply reply = engine.http().as(account).post("INSERT INTO access.account_check FORMAT CSV\n1,2");
                refusals.put(account, reply.exceptionCode());
            }
        }

        refusals.values().removeIf(code -> code == 0);
        assertThat(refusals)
                .isEqualTo(Map.of(
                        Account.COLUMN_INSERTER, ACCESS_DENIED,
                        Account.TABLE_INSERTER, ACCESS_DENIED,
                        Account.SELECTOR, ACCESS_DENIED,
                        Account.POLICED, ACCESS_DENIED,
                        Account.NOBODY, ACCESS_DENIED,
                        Account.READ_ONLY, READONLY,
                        Account.SEMICOLONS, CANNOT_PARSE,
                        Account.ELSEWHERE_ONLY, AUTHENTICATION_FAILED));
    }
}
