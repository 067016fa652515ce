package io.hapax.kafka;

import static io.hapax.testing.Usage.range;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Capability;
import io.hapax.testing.Needs;
import io.hapax.testing.TestGateway;
import io.hapax.testing.TestShards;
import io.hapax.testing.Usage;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Needs(Capability.EMBEDDED)
class ShardedSourceTest {
    @TempDir
    Path directory;

    @Test
    void aSourceFeedsBothShardsAndSetsBadRecordsAside() throws IOException {
        try (var shards = new TestShards(directory);
                var one = TestGateway.own(shards.first(), shards.first().url(), directory.resolve("one"));
                var other = TestGateway.own(shards.first(), shards.first().url(), directory.resolve("other"))) {
            var usage = new Usage(shards.first(), "default");
            shards.onBoth(
                    "CREATE TABLE local (id String, part UInt8, amount UInt64) ENGINE = MergeTree ORDER BY amount");
            one.query("CREATE TABLE usage AS local ENGINE = Distributed(both, default, local, cityHash64(id))");
            one.guard(usage.table(), "id");
            TestSource source = TestSource.into(other, usage.table(), 1);
            source.send(0, 30);
            TestSource.BROKER.send(List.of(
                    new ProducerRecord<>(source.topic(), "{\"id\":\"m-99\",\"amount\":\"many\"}".getBytes(UTF_8))));
            source.send(20, 50);

            source.start();
            source.awaitDrained();

            assertThat(usage.stored()).isEqualTo(range(0, 50));
            assertThat(shards.second().query("SELECT count() FROM local")).isNotIn("0", "50");
            assertThat(source.deadLetters("offset")).containsExactly("30");
        }
    }
}
