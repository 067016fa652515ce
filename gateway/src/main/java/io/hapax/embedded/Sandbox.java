package io.hapax.embedded;

import com.sun.jna.LastErrorException;
import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.Platform;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;

/**
 * Uses Linux's Landlock to keep the engine away from the host's files. Grants and constraints stop most SQL
 * that names a path, but not {@code FROM INFILE}, {@code disk(...)} or a setting changed in a subquery.
 *
 * <p>It runs in the child, whose working directory tells it where the {@link EngineDirectory} is.
 */
final class Sandbox {
    /** Set to {@code off} for an engine whose configuration names other directories. */
    static final String SWITCH = "HAPAX_ENGINE_SANDBOX";

    private static final String SYSTEM_PATHS = """
            /usr /bin /lib /lib64 /proc /sys /dev/random /dev/urandom /etc/ld.so.cache /etc/localtime /etc/timezone
            /etc/hosts /etc/host.conf /etc/resolv.conf /etc/nsswitch.conf /etc/gai.conf /etc/ssl/certs /etc/pki/tls/certs""";

    /** Functions run on this JVM, and stack traces read its libraries. Debian links some of its files to /etc. */
    private static final List<String> JAVA_PATHS = List.of(
            ".", "lib/jvm.cfg", "conf/security/java.security", "conf/net.properties", "conf/logging.properties");

    // From <linux/landlock.h>, <linux/prctl.h> and <fcntl.h>.
    private static final long CREATE_RULESET = 444;
    private static final long ADD_RULE = 445;
    private static final long RESTRICT_SELF = 446;
    private static final long ASK_VERSION = 1;
    private static final long RULE_PATH_BENEATH = 1;
    private static final int SET_NO_NEW_PRIVS = 38;
    private static final int O_PATH = 0x200000;
    private static final long EXECUTE = 1;
    private static final long WRITE_FILE = 1 << 1;
    private static final long READ_FILE = 1 << 2;
    private static final long READ_DIRECTORY = 1 << 3;

    /** Version 1 forbids every move between directories, and ClickHouse commits by such moves. */
    private static final int VERSION_WITH_MOVES = 2;

    private static final long EVERY_RIGHT = (1 << 14) - 1;

    interface Libc extends Library {
        long syscall(long number, Object... arguments) throws LastErrorException;

        int prctl(int option, Object... arguments) throws LastErrorException;

        int open(String path, int flags) throws LastErrorException;

        int close(int descriptor);

        int execv(String program, String[] arguments) throws LastErrorException;
    }

    private final Libc libc = Native.load(Platform.C_LIBRARY_NAME, Libc.class);

    /** Prefixes a command, whose program must be named by its absolute path, so that it runs in the sandbox. */
    static List<String> around(List<String> command) {
        return ChildJvm.command(Sandbox.class, command);
    }

    /** Enters the sandbox and becomes the command. The files that its arguments name stay readable. */
    public static void main(String[] command) {
        Sandbox sandbox = new Sandbox();
        sandbox.enter(
                Arrays.stream(command).map(Path::of).filter(Path::isAbsolute).toList());
        sandbox.libc.execv(command[0], command);
    }

    boolean isAvailable() {
        try {
            return Platform.isLinux()
                    && !"off".equals(System.getenv(SWITCH))
                    && libc.syscall(CREATE_RULESET, 0L, 0L, ASK_VERSION) >= VERSION_WITH_MOVES;
        } catch (LastErrorException e) {
            return false;
        }
    }

    /** Restricts this thread and everything that it starts, permanently. Does nothing without Landlock. */
    void enter(List<Path> programFiles) {
        if (!isAvailable()) {
            return;
        }
        long rules = libc.syscall(CREATE_RULESET, new long[] {EVERY_RIGHT}, (long) Long.BYTES, 0L);
        long reading = EXECUTE | READ_FILE | READ_DIRECTORY;
        Path root = Path.of("..");
        Arrays.stream(SYSTEM_PATHS.split("\\s")).forEach(path -> allow(rules, Path.of(path), reading));
        JAVA_PATHS.forEach(path -> allow(rules, Path.of(System.getProperty("java.home"), path), reading));
        // The engine finds the functions' directory only by listing the one above it.
        allow(rules, root, READ_DIRECTORY);
        programFiles.forEach(file -> allow(rules, file, reading));
        EngineDirectory.READ_BY_ENGINE.forEach(name -> allow(rules, root.resolve(name), reading));
        EngineDirectory.WRITTEN_BY_ENGINE.forEach(name -> allow(rules, root.resolve(name), EVERY_RIGHT));
        allow(rules, Path.of("/dev/null"), EVERY_RIGHT);

        libc.prctl(SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
        libc.syscall(RESTRICT_SELF, rules, 0L);
        libc.close((int) rules);
    }

    private void allow(long rules, Path path, long rights) {
        if (!Files.exists(path)) {
            return;
        }
        int descriptor = libc.open(path.toString(), O_PATH);
        byte[] rule = ByteBuffer.allocate(Long.BYTES + Integer.BYTES)
                .order(ByteOrder.nativeOrder())
                .putLong(Files.isDirectory(path) ? rights : rights & (EXECUTE | WRITE_FILE | READ_FILE))
                .putInt(descriptor)
                .array();
        libc.syscall(ADD_RULE, rules, RULE_PATH_BENEATH, rule, 0L);
        libc.close(descriptor);
    }
}
