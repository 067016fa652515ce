package io.hapax.load;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.load.soak.SoakCommand;
import io.hapax.testing.Capability;
import io.hapax.testing.Needs;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine;

/** Short runs of {@code load-tests/run soak}. */
@Tag("long")
@Needs(Capability.EMBEDDED)
class SoakTest {
    @ParameterizedTest(name = "cluster: {0}")
    @ValueSource(booleans = {false, true})
    void noKeyIsLostOrDoubled(boolean cluster) {
        int status = new CommandLine(new SoakCommand()).execute("--cluster=" + cluster, "--faults=20", "--minutes=3");

        assertThat(status).as("the soak's output says what went wrong").isZero();
    }
}
