package io.hapax.cli;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.util.regex.Pattern;

/** Checks the files of the TLS options. */
final class Pem {
    private static final String CERTIFICATE = "-----BEGIN CERTIFICATE-----";
    private static final Pattern PLAIN_KEY =
            Pattern.compile("-----BEGIN (RSA |EC )?PRIVATE KEY-----\\s++(?!Proc-Type)");

    private Pem() {}

    static void checkCertificates(String flag, Path file, Problems problems) {
        if (problems.requireReadable(flag, file) && !holdsCertificate(read(file))) {
            problems.add(flag, file + " holds no certificate that can be read; give a whole PEM file");
        }
    }

    static void checkKey(String flag, Path file, Problems problems) {
        if (problems.requireReadable(flag, file)
                && !PLAIN_KEY.matcher(read(file)).find()) {
            problems.add(flag, file + " holds no usable key; give a PEM private key without a passphrase");
        }
    }

    private static boolean holdsCertificate(String text) {
        byte[] first = text.substring(Math.max(0, text.indexOf(CERTIFICATE))).getBytes(ISO_8859_1);
        try {
            CertificateFactory.getInstance("X.509").generateCertificate(new ByteArrayInputStream(first));
            return text.contains(CERTIFICATE);
        } catch (CertificateException malformed) {
            return false;
        }
    }

    private static String read(Path file) {
        try {
            return Files.readString(file, ISO_8859_1);
        } catch (IOException unreadable) {
            return "";
        }
    }
}
