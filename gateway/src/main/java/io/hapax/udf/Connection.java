package io.hapax.udf;

import java.io.IOException;
import java.io.StringReader;
import java.io.StringWriter;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;

/**
 * How the functions reach the gateway, and the ClickHouse account that they show it.
 *
 * @param certificates PEM text to trust for HTTPS in place of the JVM's authorities, or empty
 */
public record Connection(URI gateway, String user, String password, String certificates) {
    static final String FILE = "connection.properties";

    static Connection read(Path directory) throws IOException {
        var properties = new Properties();
        properties.load(new StringReader(Files.readString(directory.resolve(FILE))));
        return new Connection(
                URI.create(properties.getProperty("gateway", "")),
                properties.getProperty("user", ""),
                properties.getProperty("password", ""),
                properties.getProperty("certificates", ""));
    }

    String fileContent() throws IOException {
        var properties = new Properties();
        properties.setProperty("gateway", gateway.toString());
        properties.setProperty("user", user);
        properties.setProperty("password", password);
        properties.setProperty("certificates", certificates);
        var text = new StringWriter();
        properties.store(text, "Only ClickHouse's user may read this file.");
        return text.toString();
    }

    @Override
    public String toString() {
        return user + " at " + gateway;
    }
}
