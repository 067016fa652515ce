package io.hapax.kafka;

import static java.util.Objects.requireNonNullElse;

import io.hapax.kafka.decode.Decoding;
import io.hapax.kafka.decode.Encoding;
import io.hapax.kafka.decode.SchemaRegistry;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.net.ssl.SSLContext;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.security.ssl.DefaultSslEngineFactory;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.jspecify.annotations.Nullable;

/**
 * A source's properties as its Kafka and registry clients take them, with the secrets read. Only listed properties pass,
 * since many others load a class, read a file or call a URL.
 */
final class ClientProperties {
    private static final String REGISTRY_URL = "schema.registry.url";
    private static final String REGISTRY_LOGIN = "basic.auth.user.info";
    private static final String REGISTRY_CERTIFICATES = "schema.registry.ssl.truststore.certificates";
    private static final String DECIMAL_MODE = "decimal.handling.mode";

    /** A listener's name before the address means nothing to a client. */
    private static final Pattern ADDRESS =
            Pattern.compile("(?:\\w+://)?((?:\\[([\\p{XDigit}:.]+)]|([\\w.-]+)):(\\d{1,5}))");

    private static final Set<String> PLAIN = Set.of(
            "bootstrap.servers",
            "group.id",
            "group.instance.id",
            "group.protocol",
            "client.id",
            "client.rack",
            "client.dns.lookup",
            "session.timeout.ms",
            "heartbeat.interval.ms",
            "metadata.max.age.ms",
            "fetch.min.bytes",
            "fetch.max.wait.ms",
            "security.protocol",
            "sasl.mechanism",
            "sasl.username",
            "sasl.kerberos.service.name",
            "sasl.oauthbearer.token.endpoint.url",
            "sasl.oauthbearer.client.credentials.client.id",
            "sasl.oauthbearer.scope",
            "sasl.oauthbearer.extensions",
            "ssl.endpoint.identification.algorithm",
            "ssl.enabled.protocols",
            "ssl.cipher.suites",
            "ssl.keystore.type",
            "ssl.truststore.type",
            REGISTRY_URL,
            DECIMAL_MODE);

    private static final Set<String> SECRET = Set.of(
            "sasl.password",
            "sasl.oauthbearer.client.credentials.client.secret",
            "ssl.keystore.key",
            "ssl.key.password",
            "ssl.keystore.password",
            "ssl.truststore.password",
            REGISTRY_LOGIN);

    /** The client reads these files itself. */
    private static final Set<String> SECRET_FILES =
            Set.of("ssl.keystore.location", "ssl.truststore.location", "sasl.kerberos.keytab");

    /** Given in place or as a secret. */
    private static final Set<String> CERTIFICATES =
            Set.of("ssl.truststore.certificates", "ssl.keystore.certificate.chain", REGISTRY_CERTIFICATES);

    /** The source depends on these, so they may be given but not changed. */
    private static final Map<String, String> FIXED = Map.of(
            "enable.auto.commit", "false",
            "isolation.level", "read_committed",
            "auto.offset.reset", "earliest",
            "basic.auth.credentials.source", "USER_INFO");

    private static final Map<String, String> DEFAULTS = Map.of(
            "security.protocol", "PLAINTEXT",
            "metadata.max.age.ms", "30000",
            "metric.reporters", "",
            "enable.metrics.push", "false");

    private final Map<String, String> values = new HashMap<>(DEFAULTS);
    private final List<InetSocketAddress> brokers = new ArrayList<>();
    private final List<URI> registries = new ArrayList<>();
    private final SourceDefinition definition;

    ClientProperties(SourceSpec spec, SourceOptions options) throws SourceException {
        definition = spec.definition();
        values.put("client.id", "hapax-" + spec.name());
        for (var property : definition.properties().entrySet()) {
            values.put(property.getKey(), resolve(property.getKey(), property.getValue(), options));
        }
        values.put("group.id", spec.group());
        if (!"consumer".equalsIgnoreCase(values.get("group.protocol"))) {
            // A killed gateway's partitions are reassigned only when its session ends. The newer protocol leaves this
            // to the broker.
            values.putIfAbsent("session.timeout.ms", "10000");
        }
        configureBrokers(options);
        configureTls();
        new SaslLogin(values, options).configure(protocol().startsWith("SASL"));
        configureDecoding(options);
        try {
            var unused = parsed();
        } catch (KafkaException malformed) {
            throw SourceException.invalid(String.valueOf(malformed.getMessage()));
        }
    }

    private static String resolve(String name, String value, SourceOptions options) throws SourceException {
        if (PLAIN.contains(name) || value.equals(FIXED.get(name))) {
            return value;
        }
        if (CERTIFICATES.contains(name)
                && value.startsWith("-----BEGIN CERTIFICATE")
                && !value.contains("PRIVATE KEY")) {
            return value;
        }
        if (SECRET.contains(name) || CERTIFICATES.contains(name)) {
            return options.secret(name, value);
        }
        if (SECRET_FILES.contains(name)) {
            return options.secretFile(name, value).toString();
        }
        if (FIXED.containsKey(name)) {
            throw SourceException.invalid("Property " + name + " is always " + FIXED.get(name) + "; leave it out"
                    + (name.equals("auto.offset.reset") ? ", and give the field 'start'" : ""));
        }
        var known = new TreeSet<String>();
        Stream.of(PLAIN, SECRET, SECRET_FILES, CERTIFICATES).forEach(known::addAll);
        throw SourceException.invalid("A source cannot take the property " + name + "; it takes " + known);
    }

    private void configureBrokers(SourceOptions options) throws SourceException {
        var addresses = new StringJoiner(",");
        for (String address : values.getOrDefault("bootstrap.servers", "").split(",", -1)) {
            Matcher parts = ADDRESS.matcher(address.strip());
            if (!parts.matches() || Integer.parseInt(parts.group(4)) > 65_535) {
                throw SourceException.invalid("Property bootstrap.servers must list brokers as host:port,host:port");
            }
            options.checkAddress(parts.group(1));
            addresses.add(parts.group(1));
            brokers.add(InetSocketAddress.createUnresolved(
                    requireNonNullElse(parts.group(2), parts.group(3)), Integer.parseInt(parts.group(4))));
        }
        values.put("bootstrap.servers", addresses.toString());
    }

    private void configureTls() throws SourceException {
        if (!Set.of("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL").contains(protocol())) {
            throw SourceException.invalid(
                    "Property security.protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL");
        }
        if (!protocol().endsWith("SSL") && anyStartsWith("ssl.")) {
            throw SourceException.invalid("The ssl.* properties need security.protocol SSL or SASL_SSL");
        }
        for (String store : List.of("ssl.truststore.", "ssl.keystore.")) {
            // The JVM reads a PKCS12 file under Kafka's default type, JKS, too.
            if (anyStartsWith(store) && !values.containsKey(store + "location")) {
                values.put(store + "type", "PEM");
            }
            if (!Set.of("JKS", "PKCS12", "PEM").contains(values.getOrDefault(store + "type", "JKS"))) {
                throw SourceException.invalid("Property " + store + "type must be JKS, PKCS12 or PEM");
            }
        }
    }

    private void configureDecoding(SourceOptions options) throws SourceException {
        Encoding encoding = Encoding.of(definition.format()).orElse(Encoding.JSON);
        String urls = values.get(REGISTRY_URL);
        if (urls == null && encoding == Encoding.AVRO_CONFLUENT) {
            throw SourceException.invalid("The format AvroConfluent needs the property " + REGISTRY_URL);
        }
        if (urls != null && encoding == Encoding.JSON) {
            throw SourceException.invalid(
                    "Property " + REGISTRY_URL + " needs the format AvroConfluent or JSONConfluent");
        }
        for (String url : urls == null ? new String[0] : urls.split(",", -1)) {
            registries.add(options.checkUrl(REGISTRY_URL, url.strip()));
        }
        if (!Set.of("precise", "string", "double").contains(values.getOrDefault(DECIMAL_MODE, "precise"))) {
            throw SourceException.invalid("Property " + DECIMAL_MODE + " must be precise, string or double");
        }
    }

    private boolean anyStartsWith(String prefix) {
        return values.keySet().stream().anyMatch(name -> name.startsWith(prefix));
    }

    private String protocol() {
        return String.valueOf(values.get("security.protocol"));
    }

    List<InetSocketAddress> brokers() {
        return List.copyOf(brokers);
    }

    /** Null if the brokers are reached without TLS. */
    @Nullable
    SSLContext brokerTls() throws IOException {
        return protocol().endsWith("SSL") ? tls(Map.of()) : null;
    }

    private SSLContext tls(Map<String, String> instead) throws IOException {
        Map<String, Object> all = forConsumer();
        all.keySet().removeIf(name -> !instead.isEmpty() && name.startsWith("ssl."));
        all.putAll(instead);
        try (var factory = new DefaultSslEngineFactory()) {
            factory.configure(new ConsumerConfig(all).values());
            return factory.sslContext();
        } catch (KafkaException unusable) {
            throw new IOException("The ssl.* properties cannot be used: " + KafkaAdmin.explain(unusable), unusable);
        }
    }

    /** Empty if the records go to ClickHouse as they are. Each call has a registry client with an empty cache. */
    Optional<Decoding> decoding() throws IOException {
        if (!definition.needsDecoding()) {
            return Optional.empty();
        }
        String certificates = values.get(REGISTRY_CERTIFICATES);
        SSLContext tls = certificates == null
                ? null
                : tls(Map.of("ssl.truststore.type", "PEM", "ssl.truststore.certificates", certificates));
        return Optional.of(new Decoding(
                Encoding.of(definition.format()).orElseThrow(),
                definition.mappedFields(),
                registries.isEmpty() ? null : new SchemaRegistry(registries, values.get(REGISTRY_LOGIN), tls),
                values.getOrDefault(DECIMAL_MODE, "")));
    }

    Duration sessionTimeout() {
        return Duration.ofMillis(parsed().getInt("session.timeout.ms"));
    }

    private ConsumerConfig parsed() {
        return new ConsumerConfig(forConsumer());
    }

    Map<String, Object> forConsumer() {
        var all = new HashMap<String, Object>(values);
        all.putAll(FIXED);
        // With "earliest" the client would silently pass over deleted offsets, so the source finds the start itself.
        all.put("auto.offset.reset", "none");
        all.put("allow.auto.create.topics", false);
        all.put("max.poll.records", PartitionBatcher.FULL_RECORDS / 4);
        all.put("max.partition.fetch.bytes", PartitionBatcher.FULL_BYTES);
        all.put("fetch.max.bytes", 4 * PartitionBatcher.FULL_BYTES);
        // The operating system tunes the socket's buffer. Kafka's default of 64 KiB costs many small reads.
        all.put("receive.buffer.bytes", -1);
        all.put("key.deserializer", ByteArrayDeserializer.class);
        all.put("value.deserializer", ByteArrayDeserializer.class);
        return all;
    }

    /** For a consumer outside the group, which fetches one batch of a partition and returns one record at a time. */
    Map<String, Object> forSampling() {
        Map<String, Object> all = forConsumer();
        all.keySet().removeIf(name -> name.startsWith("group."));
        all.putAll(Map.of(
                "max.poll.records", 1, "max.partition.fetch.bytes", 1, "fetch.min.bytes", 1, "fetch.max.wait.ms", 10));
        return all;
    }

    Map<String, Object> forAdmin() {
        var all = new HashMap<String, Object>(values);
        all.put("request.timeout.ms", 10_000);
        all.put("default.api.timeout.ms", 10_000);
        return all;
    }
}
