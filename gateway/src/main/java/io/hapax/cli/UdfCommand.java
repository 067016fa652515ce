package io.hapax.cli;

import io.hapax.sql.Sql;
import io.hapax.udf.Connection;
import io.hapax.udf.Installation;
import java.io.IOException;
import java.net.URI;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.commons.text.StringEscapeUtils;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "udf", description = "Installs hapax_id, hapax_key and hapax_seen on a ClickHouse server's machine.")
final class UdfCommand implements Subcommand {
    private static final String NEXT_STEPS = """
            Installed the functions in %1$s. Next:

            1. Let ClickHouse's user read the password:
                 chown -R clickhouse %2$s
            2. Add this to a file in ClickHouse's config.d, and restart it:
                 <clickhouse>
                   <user_defined_executable_functions_config>%3$s</user_defined_executable_functions_config>
                 </clickhouse>
            3. Create the two functions that wrap the executable ones:
                 %6$s;
            4. Create the functions' account. Every user of ClickHouse can reach the tables that you grant it:
                 CREATE USER %4$s IDENTIFIED WITH sha256_hash BY '%5$s';
                 GRANT SELECT, INSERT ON db.uid_mapping TO %4$s;  -- for hapax_id; the others need only SELECT
            5. Try it:
                 SELECT hapax_id('db.uid_mapping', 'someone');
            """;

    enum Action {
        INSTALL
    }

    @Parameters(index = "0", paramLabel = "install", description = "Writes the files, and prints the next steps.")
    Action action = Action.INSTALL;

    @Parameters(index = "1", paramLabel = "DIR", description = "Where they go. Installing again keeps the password.")
    Path directory = Path.of("");

    @Option(
            names = "--url",
            paramLabel = "URL",
            description = "The gateway as ClickHouse reaches it, or several with commas between them"
                    + " (default: http://127.0.0.1:8124).")
    String url = "http://127.0.0.1:8124";

    @Option(names = "--ca", paramLabel = "PEM", description = "Certificates to trust for an https URL.")
    @Nullable
    Path certificates;

    @Option(
            names = "--udf-user",
            paramLabel = "NAME",
            description = "The functions' ClickHouse account (default: hapax_udf).")
    String user = Installation.DEFAULT_USER;

    @Option(names = "--java", paramLabel = "FILE", description = "The java program to run them (default: this one).")
    Path java = Installation.ownJava();

    @Override
    public void check(Problems problems) {
        urls().forEach(one -> problems.requireGatewayUrl("--url", one));
        if (certificates != null) {
            Pem.checkCertificates("--ca", certificates, problems);
        }
        if (problems.requireReadable("--java", java) && !Files.isExecutable(java)) {
            problems.add("--java", java + " is not a program; name Java's bin/java");
        }
    }

    private Stream<String> urls() {
        return Stream.of(url.split(",", -1)).map(one -> one.strip().replaceFirst("/+$", ""));
    }

    @Override
    public int run(Terminal terminal) throws IOException {
        var installation = new Installation(directory, java.toAbsolutePath());
        String password;
        try {
            String trusted = certificates == null ? "" : Files.readString(certificates);
            password = installation.password();
            installation.writeFunctions();
            installation.connect(new Connection(urls().map(URI::create).toList(), user, password, trusted));
        } catch (FileSystemException failure) {
            throw new IOException("Cannot install the functions: " + failure, failure);
        }
        terminal.say(NEXT_STEPS
                .formatted(
                        installation.directory(),
                        Installation.quoted(installation.directory()),
                        StringEscapeUtils.escapeXml10(
                                installation.declarations().toString()),
                        Sql.identifier(user),
                        DigestUtils.sha256Hex(password),
                        String.join(";\n     ", Installation.statements()))
                .strip());
        return Main.OK;
    }
}
