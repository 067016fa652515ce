package io.hapax.udf;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;
import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.apache.commons.io.file.PathUtils;
import org.apache.commons.text.StringEscapeUtils;

/**
 * The directory from which a ClickHouse runs the functions: their declarations, this jar, and the {@link Connection}.
 * Files are replaced in one step, so it may be written again while the functions run.
 *
 * @param java the program that runs the functions, on ClickHouse's machine
 */
public record Installation(Path directory, Path java) {
    public static final String DEFAULT_USER = "hapax_udf";

    /** A script, because ClickHouse repeats a function's whole command in each of its errors. */
    private static final String SCRIPT = """
            # ClickHouse's client connections are inherited. One that it closes would stay open here, and its client hang.
            for file in /dev/fd/*; do
              descriptor=${file##*/}
              if [[ $descriptor =~ ^[0-9]+$ ]] && ((descriptor > 2)); then eval "exec $descriptor>&-"; fi
            done
            # Whatever the JVM prints would pass for results on one stream, and fails the query on the other.
            unset JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS
            cd %s && exec %s -Xms32m -Xmx256m -XX:+UseSerialGC -XX:-UsePerfData \\
              -Xlog:disable -XX:+DisplayVMOutputToStderr -XX:+SuppressFatalErrorMessage -cp %s %s "$1"
            """;

    private static final String SCRIPT_FILE = "run.sh";
    private static final String DECLARATIONS_FILE = "hapax_function.xml";

    /** None is declared deterministic, so that no cache of ClickHouse keeps a result past its query. */
    private static final String DECLARATION = """
              <function>
                <name>%1$s</name>
                <type>executable_pool</type>
                <argument><type>String</type></argument>
                <argument><type>%2$s</type></argument>
                <return_type>%3$s</return_type>
                <format>RowBinary</format>
                <send_chunk_header>1</send_chunk_header>
                <stderr_reaction>throw</stderr_reaction>
                <pool_size>16</pool_size>
                <command_read_timeout>%4$d</command_read_timeout>
                <command_write_timeout>%4$d</command_write_timeout>
                <execute_direct>0</execute_direct>
                <command>%5$s</command>
              </function>
            """;

    public Installation {
        directory = directory.toAbsolutePath().normalize();
    }

    /** The program that runs this JVM. */
    public static Path ownJava() {
        return Path.of(System.getProperty("java.home"), "bin", "java");
    }

    /** The file for ClickHouse's {@code user_defined_executable_functions_config}. */
    public Path declarations() {
        return directory.resolve(DECLARATIONS_FILE);
    }

    /** The shell command that starts one process of the function. Bash would warn of an LC_ALL that it lacks. */
    public String command(SqlFunction function) {
        return "unset LC_ALL; exec bash " + quoted(directory.resolve(SCRIPT_FILE)) + " " + function;
    }

    public void writeFunctions() throws IOException {
        Path code = LocalFiles.locationOf(Installation.class);
        Path copy = Files.createDirectories(directory).resolve(code.getFileName());
        if (Files.isDirectory(code)) {
            PathUtils.copyDirectory(code, copy, REPLACE_EXISTING);
        } else {
            LocalFiles.replace(copy, Files.readAllBytes(code), "rw-r--r--");
        }
        String script = SCRIPT.formatted(
                quoted(directory), quoted(java), quoted(code.getFileName()), FunctionProcess.class.getName());
        write(SCRIPT_FILE, script);
        String functions = Arrays.stream(SqlFunction.values())
                .map(function -> DECLARATION.formatted(
                        function.executableName(),
                        function.argumentType,
                        function.resultType,
                        GatewayCaller.TIMEOUT.plusSeconds(20).toMillis(),
                        StringEscapeUtils.escapeXml10(command(function))))
                .collect(joining("", "<functions>\n", "</functions>\n"));
        write(DECLARATIONS_FILE, functions);
        for (SqlFunction function : SqlFunction.values()) {
            if (function.wrapper().isPresent()) {
                write("function_" + function + ".sql", function.wrapper().get() + "\n");
            }
        }
    }

    /** What a server must run once it has the {@link #declarations}. The embedded ClickHouse loads them from files. */
    public static List<String> statements() {
        return Arrays.stream(SqlFunction.values())
                .flatMap(function -> function.wrapper().stream())
                .toList();
    }

    /** The password that was installed before, or else a new one. */
    public String password() throws IOException {
        boolean installed = Files.exists(directory.resolve(Connection.FILE));
        return installed ? Connection.read(directory).password() : LocalFiles.newPassword();
    }

    public void connect(Connection connection) throws IOException {
        LocalFiles.replace(
                directory.resolve(Connection.FILE), connection.fileContent().getBytes(UTF_8), "rw-------");
    }

    /** Forgets the address and the password. Calls fail until the next {@link #connect}. */
    public void disconnect() throws IOException {
        Files.deleteIfExists(directory.resolve(Connection.FILE));
    }

    private void write(String file, String text) throws IOException {
        LocalFiles.replace(directory.resolve(file), text.getBytes(UTF_8), "rw-r--r--");
    }

    /** The path as one word of a shell command. */
    public static String quoted(Path path) {
        return "'" + path.toString().replace("'", "'\\''") + "'";
    }
}
