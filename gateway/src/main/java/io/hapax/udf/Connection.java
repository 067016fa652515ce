package io.hapax.udf;

import java.io.IOException;
import java.io.StringReader;
import java.io.StringWriter;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Properties;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * How the functions reach a gateway, and the ClickHouse account that they log in with.
 *
 * @param gateways any of which can answer
 * @param certificates PEM text to trust for HTTPS in place of the JVM's authorities, or empty
 */
public record Connection(List<URI> gateways, String user, String password, String certificates) {
    static final String FILE = "connection.properties";

    static Connection read(Path directory) throws IOException {
        var properties = new Properties();
        properties.load(new StringReader(Files.readString(directory.resolve(FILE))));
        return new Connection(
                Stream.of(properties.getProperty("gateway", "").split(",", -1))
                        .map(URI::create)
                        .toList(),
                properties.getProperty("user", ""),
                properties.getProperty("password", ""),
                properties.getProperty("certificates", ""));
    }

    String fileContent() throws IOException {
        var properties = new Properties();
        properties.setProperty("gateway", addresses());
        properties.setProperty("user", user);
        properties.setProperty("password", password);
        properties.setProperty("certificates", certificates);
        var text = new StringWriter();
        properties.store(text, "Only ClickHouse's user may read this file.");
        return text.toString();
    }

    String addresses() {
        return gateways.stream().map(URI::toString).collect(Collectors.joining(","));
    }

    @Override
    public String toString() {
        return user + " at " + addresses();
    }
}
