package io.hapax.kafka;

import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.security.plain.PlainLoginModule;
import org.apache.kafka.common.security.scram.ScramLoginModule;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * A source's properties as Kafka's clients take them, with the secrets read. Only listed properties pass, since many
 * others load a class, read a file or call a URL.
 */
final class ClientProperties {
    private static final Pattern ADDRESS = Pattern.compile("(?:\\[([\\p{XDigit}:.]+)]|([\\w.-]+)):(\\d{1,5})");

    private static final Set<String> PLAIN = Set.of(
            "bootstrap.servers",
            "group.id",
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
            "ssl.endpoint.identification.algorithm",
            "ssl.enabled.protocols",
            "ssl.cipher.suites");

    private static final Set<String> SECRET = Set.of("sasl.password", "ssl.keystore.key", "ssl.key.password");

    /** Given in place or as a secret. */
    private static final Set<String> CERTIFICATES =
            Set.of("ssl.truststore.certificates", "ssl.keystore.certificate.chain");

    /** Exactly-once storage depends on these, so they may be given but not changed. */
    private static final Map<String, String> FIXED = Map.of(
            "enable.auto.commit", "false",
            "isolation.level", "read_committed",
            "auto.offset.reset", "earliest");

    private static final Map<String, String> LOGIN_MODULES = Map.of(
            "PLAIN", PlainLoginModule.class.getName(),
            "SCRAM-SHA-256", ScramLoginModule.class.getName(),
            "SCRAM-SHA-512", ScramLoginModule.class.getName());

    /** The session is short because a killed gateway's partitions are reassigned only when it ends. */
    private static final Map<String, String> DEFAULTS = Map.of(
            "security.protocol", "PLAINTEXT",
            "session.timeout.ms", "10000",
            "metadata.max.age.ms", "30000",
            "metric.reporters", "",
            "enable.metrics.push", "false");

    private final Map<String, String> values = new HashMap<>(DEFAULTS);
    private final List<InetSocketAddress> brokers = new ArrayList<>();

    ClientProperties(SourceSpec spec, SourceOptions options) throws SourceException {
        values.put("client.id", "hapax-" + spec.name());
        for (var property : spec.definition().properties().entrySet()) {
            values.put(property.getKey(), resolve(property.getKey(), property.getValue(), options));
        }
        values.put("group.id", spec.group());
        for (String address : values.getOrDefault("bootstrap.servers", "").split(",", -1)) {
            brokers.add(parse(address.strip()));
            options.checkBroker(address.strip());
        }
        configureTls();
        configureSasl();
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
        if (FIXED.containsKey(name)) {
            throw SourceException.invalid("Property " + name + " is always " + FIXED.get(name) + "; leave it out");
        }
        var known = new TreeSet<String>();
        Stream.of(PLAIN, SECRET, CERTIFICATES).forEach(known::addAll);
        throw SourceException.invalid("A source cannot take the property " + name + "; it takes " + known);
    }

    private static InetSocketAddress parse(String address) throws SourceException {
        Matcher parts = ADDRESS.matcher(address);
        if (!parts.matches() || Integer.parseInt(parts.group(3)) > 65_535) {
            throw SourceException.invalid("Property bootstrap.servers must list brokers as host:port,host:port");
        }
        return InetSocketAddress.createUnresolved(
                parts.group(parts.group(1) == null ? 2 : 1), Integer.parseInt(parts.group(3)));
    }

    private void configureTls() throws SourceException {
        if (!Set.of("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL").contains(protocol())) {
            throw SourceException.invalid(
                    "Property security.protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL");
        }
        if (!usesTls() && anyStartsWith("ssl.")) {
            throw SourceException.invalid("The ssl.* properties need security.protocol SSL or SASL_SSL");
        }
        for (String store : List.of("ssl.truststore.", "ssl.keystore.")) {
            if (anyStartsWith(store)) {
                values.put(store + "type", "PEM");
            }
        }
    }

    private void configureSasl() throws SourceException {
        if (!protocol().startsWith("SASL")) {
            if (anyStartsWith("sasl.")) {
                throw SourceException.invalid(
                        "The sasl.* properties need security.protocol SASL_SSL or SASL_PLAINTEXT");
            }
            return;
        }
        String module = LOGIN_MODULES.get(values.getOrDefault("sasl.mechanism", ""));
        String user = values.remove("sasl.username");
        String password = values.remove("sasl.password");
        if (module == null || user == null || password == null) {
            throw SourceException.invalid("SASL needs sasl.username, sasl.password and a sasl.mechanism from "
                    + new TreeSet<>(LOGIN_MODULES.keySet()));
        }
        values.put(
                "sasl.jaas.config",
                module + " required username=" + quote(user) + " password=" + quote(password) + ";");
    }

    private static String quote(String text) {
        return '"'
                + text.replace("\\", "\\\\")
                        .replace("\"", "\\\"")
                        .replace("\n", "\\n")
                        .replace("\r", "\\r")
                + '"';
    }

    private boolean anyStartsWith(String prefix) {
        return values.keySet().stream().anyMatch(name -> name.startsWith(prefix));
    }

    private String protocol() {
        return String.valueOf(values.get("security.protocol"));
    }

    boolean usesTls() {
        return protocol().endsWith("SSL");
    }

    List<InetSocketAddress> brokers() {
        return List.copyOf(brokers);
    }

    ConsumerConfig parsed() {
        return new ConsumerConfig(forConsumer());
    }

    Map<String, Object> forConsumer() {
        var all = new HashMap<String, Object>(values);
        all.putAll(FIXED);
        // With "earliest" the client would pass over deleted offsets silently, so ConsumerLoop finds the start itself.
        all.put("auto.offset.reset", "none");
        all.put("allow.auto.create.topics", false);
        all.put("max.poll.records", PartitionBatcher.FULL_RECORDS / 4);
        all.put("max.partition.fetch.bytes", PartitionBatcher.FULL_BYTES);
        all.put("fetch.max.bytes", 4 * PartitionBatcher.FULL_BYTES);
        all.put("key.deserializer", ByteArrayDeserializer.class);
        all.put("value.deserializer", ByteArrayDeserializer.class);
        return all;
    }

    Map<String, Object> forAdmin() {
        var all = new HashMap<String, Object>(values);
        all.put("request.timeout.ms", 10_000);
        all.put("default.api.timeout.ms", 10_000);
        return all;
    }
}
