package io.hapax.kafka.decode;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.HexFormat;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class JsonWriterTest {
    @ParameterizedTest
    @ValueSource(
            strings = {
                "00",
                "01",
                "ff",
                "80",
                "0080",
                "ffffffffffffffff",
                "7fffffffffffffff",
                "8000000000000000",
                "8000000000000001",
                "008000000000000000",
                "ff7fffffffffffffff"
            })
    void decimalsAtTheEdgesOfALongKeepEveryDigit(String hex) throws BadRecordException {
        assertExactAtEveryScale(HexFormat.of().parseHex(hex));
    }

    @Test
    void randomDecimalsKeepEveryDigit() throws BadRecordException {
        var random = new Random(1);
        for (int round = 0; round < 2000; round++) {
            byte[] unscaled = new byte[1 + random.nextInt(10)];
            random.nextBytes(unscaled);
            assertExactAtEveryScale(unscaled);
        }
    }

    private static void assertExactAtEveryScale(byte[] unscaled) throws BadRecordException {
        byte[] record = new byte[unscaled.length + 2];
        System.arraycopy(unscaled, 0, record, 1, unscaled.length);
        for (int scale = -2; scale <= 21; scale++) {
            var json = new JsonWriter();
            json.decimal(record, 1, record.length - 1, scale);

            assertThat(new String(json.bytes(), 0, json.size(), US_ASCII))
                    .isEqualTo(new BigDecimal(new BigInteger(unscaled), scale).toPlainString());
        }
    }
}
