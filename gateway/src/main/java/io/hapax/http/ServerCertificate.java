package io.hapax.http;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.vertx.core.Vertx;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.net.PemKeyCertOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.security.GeneralSecurityException;
import java.security.PrivateKey;
import java.security.Signature;
import java.security.cert.Certificate;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import javax.net.ssl.X509KeyManager;

/** The contents of the TLS certificate and key files at one moment. */
record ServerCertificate(String chain, String key) {
    private static final Pattern CERTIFICATE =
            Pattern.compile("-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----");

    static ServerCertificate read(ServerOptions.Tls files) throws IOException {
        return new ServerCertificate(
                Files.readString(files.certificate(), ISO_8859_1), Files.readString(files.key(), ISO_8859_1));
    }

    /** The first certificate as PEM. Its file may hold the private key too. */
    String leaf() {
        return CERTIFICATE
                .matcher(chain)
                .results()
                .map(MatchResult::group)
                .findFirst()
                .orElse("");
    }

    /** Throws unless the key belongs to the certificate, as it does not while a renewal has replaced only one file. */
    PemKeyCertOptions checked(Vertx vertx) throws IOException {
        var options = new PemKeyCertOptions().setCertValue(Buffer.buffer(chain)).setKeyValue(Buffer.buffer(key));
        try {
            X509KeyManager keys =
                    (X509KeyManager) options.getKeyManagerFactory(vertx).getKeyManagers()[0];
            String alias = options.loadKeyStore(vertx).aliases().nextElement();
            if (!matches(keys.getPrivateKey(alias), keys.getCertificateChain(alias)[0])) {
                throw new GeneralSecurityException("the key does not belong to the certificate");
            }
        } catch (Exception unusable) {
            throw new IOException("Cannot use the TLS certificate: " + unusable.getMessage(), unusable);
        }
        return options;
    }

    private static boolean matches(PrivateKey key, Certificate certificate) throws GeneralSecurityException {
        Signature signature = Signature.getInstance(
                switch (key.getAlgorithm()) {
                    case "RSA" -> "SHA256withRSA";
                    case "EC" -> "SHA256withECDSA";
                    default -> key.getAlgorithm();
                });
        signature.initSign(key);
        byte[] signed = signature.sign();
        signature.initVerify(certificate.getPublicKey());
        return signature.verify(signed);
    }

    @Override
    public String toString() {
        return leaf();
    }
}
