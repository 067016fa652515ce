package io.hapax.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * What the operator lets sources reach. Whoever may insert into a table may define a source, and so choose where a
 * secret is sent: only the secrets set aside here can be named, and only for the brokers listed here.
 *
 * @param secretPrefix of the environment variables that hold secrets
 * @param secretDirectory of the files that hold secrets; null for none
 * @param brokers the only addresses of bootstrap servers, schema registries and token endpoints, as {@code host:port}; empty for any, but without secrets
 */
public record SourceOptions(String secretPrefix, @Nullable Path secretDirectory, Set<String> brokers) {
    public static final SourceOptions DEFAULT = new SourceOptions("HAPAX_SECRET_", null, Set.of());

    private static final Pattern VARIABLE = Pattern.compile("env:\\w+");
    private static final Pattern FILE = Pattern.compile("file:\\w[\\w.-]*");
    private static final Pattern URL =
            Pattern.compile("http(s?)://([\\w.-]+|\\[[\\p{XDigit}:.]+])(:\\d{1,5})?(/[^?#,\\s]*)?");
    private static final int MAX_SECRET_BYTES = 1 << 20;

    public SourceOptions {
        if ("HAPAX_CLICKHOUSE_PASSWORD".startsWith(secretPrefix)) {
            throw new IllegalArgumentException("--secrets-prefix '" + secretPrefix
                    + "' would let sources read HAPAX_CLICKHOUSE_PASSWORD; choose a longer one");
        }
    }

    /** Reads {@code env:NAME} or {@code file:NAME}. Any other text may be the secret itself, so no error repeats it. */
    String secret(String property, String reference) throws SourceException {
        String name = reference.substring(reference.indexOf(':') + 1);
        if (VARIABLE.matcher(reference).matches() && name.startsWith(secretPrefix)) {
            requireBrokers("Property " + property);
            String value = System.getenv(name);
            if (value == null) {
                throw SourceException.invalid("The gateway's environment has no variable " + name);
            }
            return value;
        }
        if (FILE.matcher(reference).matches() && secretDirectory != null) {
            requireBrokers("Property " + property);
            return read(secretDirectory.resolve(name));
        }
        throw SourceException.invalid(
                "Property %s must name a secret: env:%sNAME, or file:NAME for a file directly in the gateway's --secrets-dir%s"
                        .formatted(property, secretPrefix, secretDirectory == null ? ", which is not set" : ""));
    }

    /** The path for {@code file:NAME}, for a client that reads the file itself. */
    Path secretFile(String property, String reference) throws SourceException {
        if (!FILE.matcher(reference).matches() || secretDirectory == null) {
            throw SourceException.invalid(
                    "Property " + property + " must be file:NAME, for a file directly in the gateway's"
                            + " --secrets-dir" + (secretDirectory == null ? ", which is not set" : ""));
        }
        var unused = secret(property, reference);
        return secretDirectory.resolve(reference.substring("file:".length())).toAbsolutePath();
    }

    void requireBrokers(String user) throws SourceException {
        if (brokers.isEmpty()) {
            throw SourceException.invalid(user + " uses a secret, which any broker could collect."
                    + " Start the gateway with --kafka-brokers, listing those that may have it");
        }
    }

    private static String read(Path file) throws SourceException {
        try (InputStream in = Files.newInputStream(file)) {
            return new String(in.readNBytes(MAX_SECRET_BYTES), UTF_8).replaceFirst("\\r?\\n\\z", "");
        } catch (IOException unreadable) {
            throw SourceException.invalid("The gateway's --secrets-dir has no readable file " + file.getFileName());
        }
    }

    void checkAddress(String address) throws SourceException {
        if (!brokers.isEmpty() && !brokers.contains(address)) {
            throw SourceException.invalid("The address " + address + " is not among the gateway's --kafka-brokers");
        }
    }

    /** No error repeats the text, which may hold a password. */
    URI checkUrl(String property, String text) throws SourceException {
        Matcher parts = URL.matcher(text);
        try {
            if (parts.matches()) {
                checkAddress(parts.group(2)
                        + Objects.requireNonNullElse(
                                parts.group(3), parts.group(1).isEmpty() ? ":80" : ":443"));
                return new URI(text);
            }
        } catch (URISyntaxException malformed) {
            // Reported below.
        }
        throw SourceException.invalid(
                "Property " + property + " must be an http or https URL without a login or a query");
    }
}
