package io.hapax.http;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.testing.Certificates;
import io.vertx.core.Vertx;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ServerCertificateTest {
    @Test
    void aHalfFinishedRenewalIsRefusedAndTheKeyIsNeverPublished(@TempDir Path old, @TempDir Path renewed)
            throws Exception {
        var first = ServerCertificate.read(Certificates.selfSigned(old));
        var second = ServerCertificate.read(Certificates.selfSigned(renewed));
        Vertx vertx = Vertx.vertx();
        try {
            String both = first.key() + first.chain();
            assertThat(new ServerCertificate(both, both).checked(vertx)).isNotNull();
            assertThat(new ServerCertificate(both, both).leaf())
                    .isEqualTo(first.chain().strip());
            assertThatThrownBy(() -> new ServerCertificate(second.chain(), first.key()).checked(vertx))
                    .hasMessageContaining("does not belong to the certificate");
            assertThatThrownBy(() -> new ServerCertificate(first.chain().substring(0, 100), first.key()).checked(vertx))
                    .isInstanceOf(IOException.class);
        } finally {
            vertx.close().await();
        }
    }
}
