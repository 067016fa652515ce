package io.hapax.testing;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.http.ServerOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;

/** Makes a certificate for {@code localhost}. */
public final class Certificates {
    private Certificates() {}

    public static ServerOptions.Tls selfSigned(Path directory) throws Exception {
        Path store = directory.resolve("store.p12");
        var keytool = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "keytool").toString(), "-keystore", store.toString()));
        keytool.addAll(
                List.of("-genkeypair -keyalg EC -alias a -storepass secret -dname CN=localhost -ext SAN=dns:localhost"
                        .split(" ", -1)));
        assertThat(new ProcessBuilder(keytool).start().waitFor()).isZero();
        char[] password = "secret".toCharArray();
        KeyStore keys = KeyStore.getInstance(store.toFile(), password);
        return new ServerOptions.Tls(
                pem(directory, "CERTIFICATE", keys.getCertificate("a").getEncoded()),
                pem(directory, "PRIVATE KEY", keys.getKey("a", password).getEncoded()));
    }

    private static Path pem(Path directory, String label, byte[] content) throws IOException {
        String text = "-----BEGIN %s-----%n%s%n-----END %1$s-----%n"
                .formatted(label, Base64.getMimeEncoder().encodeToString(content));
        return Files.writeString(directory.resolve(label + ".pem"), text);
    }
}
