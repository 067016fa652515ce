package io.hapax.embedded;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.sun.jna.Function;
import com.sun.jna.Native;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import com.sun.jna.Pointer;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.commons.codec.digest.MessageDigestAlgorithms;

/**
 * A child JVM that runs {@code clickhouse local} as a replica: {@code PatchedChdb LIBRARY HTTP_PORT ARGUMENT...}.
 *
 * <p>chDB contains ClickHouse's replication code, but not the few lines of the server's {@code main} that switch it on. This
 * class patches their effect into its own copy of the library in memory. The file stays as it is, and so does the code that
 * replicates. The engine must listen on 127.0.0.1, for clients, and on {@value #INTERSERVER_HOST}, where its HTTP port
 * becomes the interserver port.
 *
 * <p>The addresses hold for one build only. The library has no symbols, so to port them, find each function by the text
 * quoted at its constant ({@code strings -t x}, then {@code objdump -d}).
 */
public final class PatchedChdb {
    public static final String INTERSERVER_HOST = "127.0.0.2";
    public static final String BUILD = "chDB 26.7.3-stable.1 for Linux on x86-64";

    private static final String SHA_256 = "36ad4e999882821ef13cf2d0f52c93f48e6ee1b4498b35a201c23ce4b8d15bf5";

    /** {@code chdb_query_cmdline}, which is exported and so tells where the library was loaded. */
    private static final long ENTRY_POINT = 0xf211700;

    /** {@code Context::getInterserverIOAddress}: "required for replication is not specified". */
    private static final long GET_ADDRESS = 0x1417c9c0;

    /** {@code Context::getInterserverCredentials} and {@code getInterserverScheme}, just before and after it. */
    private static final long GET_CREDENTIALS = 0x1417c940;

    private static final long GET_SCHEME = 0x1417cac0;

    /** The part of {@code getInterserverIOAddress} that its patch leaves unused. */
    private static final long SPARE_CODE = GET_ADDRESS + 0x40;

    /** {@code createHandlerFactory}, and its one call, in {@code LocalServer::startServers}: "HTTPHandler-factory". */
    private static final long CREATE_HANDLER_FACTORY = 0x18395cc0;

    private static final long CREATE_HANDLER_FACTORY_CALL = 0xf117ff6;

    /** {@code attachSystemTablesServer}: "zookeeper_connection". Here it reads its argument {@code has_zookeeper}. */
    private static final long READ_HAS_ZOOKEEPER = 0x11e77211;

    /** {@code DatabaseCatalog::canPerformReplicatedDDLQueries}, called before "Replicated DDL queries are disabled". */
    private static final long CAN_PERFORM_REPLICATED_DDL = 0x142891c0;

    /** The getters of two thread pools: "CreateTablesThreadPool", which only a server sets up, and "DropTablesThreadPool". */
    private static final long GET_CREATE_TABLES_POOL = 0xf1ce5c0;

    private static final long GET_DROP_TABLES_POOL = 0xf1ce780;

    private static final int PAGE_BYTES = 4096;
    private static final int READ_WRITE_EXECUTE = 7;
    private static final int STRING_BYTES = 24;

    private final NativeLibrary libc = NativeLibrary.getInstance(Platform.C_LIBRARY_NAME);
    private final Function run;
    private final long base;

    private PatchedChdb(String library) {
        run = NativeLibrary.getInstance(library).getFunction("chdb_query_cmdline");
        base = Pointer.nativeValue(run) - ENTRY_POINT;
    }

    /** The command that takes the HTTP port and the engine's arguments. Empty if this machine's chDB is another build. */
    public static Optional<List<String>> command() {
        return Pinned.LIBRARY.map(library -> ChildJvm.command(PatchedChdb.class, List.of(library.toString())));
    }

    /** Loaded only by the parent, which so reads the library's 566 MB once. */
    private static final class Pinned {
        private static final Optional<Path> LIBRARY = find();

        private static Optional<Path> find() {
            if (!Platform.isLinux() || !ChdbBuild.ofThisMachine().equals(ChdbBuild.LINUX_X64)) {
                return Optional.empty();
            }
            try {
                Optional<Path> library = ChdbCache.ofThisUser().library(ChdbBuild.LINUX_X64);
                return library.isPresent() && checksum(library.get()).equals(SHA_256) ? library : Optional.empty();
            } catch (IOException | InterruptedException e) {
                throw new EngineException("Cannot read " + BUILD, e);
            }
        }

        private static String checksum(Path file) throws IOException {
            return new DigestUtils(MessageDigestAlgorithms.SHA_256).digestAsHex(file);
        }
    }

    public static void main(String[] arguments) {
        var chdb = new PatchedChdb(arguments[0]);
        chdb.announceInterserverPort(Integer.parseInt(arguments[1]));
        chdb.serveInterserverRequests();
        chdb.write(READ_HAS_ZOOKEEPER, "41b401"); // mov r12b, 1
        chdb.allowReplicatedDatabases();

        String[] argv = arguments.clone();
        argv[0] = "clickhouse";
        argv[1] = "--http_port=" + arguments[1];
        chdb.run.invokePointer(new Object[] {argv.length, argv});
        chdb.libc.getFunction("_exit").invokeVoid(new Object[] {0});
    }

    /** Makes the context return what a server reads from {@code interserver_http_host} and {@code interserver_http_port}. */
    private void announceInterserverPort(int port) {
        Pointer hostAndPort = string(INTERSERVER_HOST);
        hostAndPort.setShort(STRING_BYTES, (short) port);
        returnCopy(GET_ADDRESS, hostAndPort, STRING_BYTES + Short.BYTES);
        returnCopy(GET_SCHEME, string("http"), STRING_BYTES);

        // An empty user and password, then a vector of the accepted pairs, which holds just that one.
        Pointer credentials = zeros();
        Pointer end = credentials.share(2 * STRING_BYTES);
        end.write(0, new Pointer[] {credentials, end, end}, 0, 3);
        // A shared_ptr without a control block: mov rax, credentials; xor edx, edx; ret
        write(GET_CREDENTIALS, "48b8" + operand(credentials) + "31d2" + "c3");
    }

    /** Asks for the interserver handler when the listener is for {@link #INTERSERVER_HOST}, whose name r15 points to. */
    private void serveInterserverRequests() {
        String chooseHandler = "41807f0832" // cmp byte [r15 + 8], '2'
                + "750a" // jne past the next instruction
                + "48b9" + operand(string("InterserverIOHTTPHandler-factory")); // mov rcx, name
        long jump = SPARE_CODE + chooseHandler.length() / 2;
        write(SPARE_CODE, chooseHandler + "e9" + distance(jump, CREATE_HANDLER_FACTORY)); // jmp
        write(CREATE_HANDLER_FACTORY_CALL, "e8" + distance(CREATE_HANDLER_FACTORY_CALL, SPARE_CODE)); // call
    }

    private void allowReplicatedDatabases() {
        write(CAN_PERFORM_REPLICATED_DDL, "b001" + "c3"); // mov al, 1; ret
        write(GET_CREATE_TABLES_POOL, "e9" + distance(GET_CREATE_TABLES_POOL, GET_DROP_TABLES_POOL)); // jmp
    }

    /** Replaces a function that returns its value through rdi. */
    private void returnCopy(long function, Pointer value, int bytes) {
        // mov rax, rdi; mov rsi, value; mov ecx, bytes; rep movsb; ret
        write(function, "4889f8" + "48be" + operand(value) + "b9" + operand(bytes) + "f3a4" + "c3");
    }

    /** A {@code std::string} of this build's libc++. A short one holds its text, and its length in the last byte. */
    private static Pointer string(String text) {
        Pointer string = zeros();
        if (text.length() < STRING_BYTES - 1) {
            string.setString(0, text, US_ASCII.name());
            string.setByte(STRING_BYTES - 1, (byte) text.length());
        } else {
            Pointer characters = zeros();
            characters.setString(0, text, US_ASCII.name());
            long capacityAndLongFlag = PAGE_BYTES | Long.MIN_VALUE;
            string.write(0, new long[] {Pointer.nativeValue(characters), text.length(), capacityAndLongFlag}, 0, 3);
        }
        return string;
    }

    /** Memory that is never freed. */
    private static Pointer zeros() {
        var memory = new Pointer(Native.malloc(PAGE_BYTES));
        memory.clear(PAGE_BYTES);
        return memory;
    }

    private static String operand(Pointer address) {
        return HexFormat.of().toHexDigits(Long.reverseBytes(Pointer.nativeValue(address)));
    }

    private static String operand(int value) {
        return HexFormat.of().toHexDigits(Integer.reverseBytes(value));
    }

    /** The operand of a five-byte jump or call. */
    private static String distance(long instruction, long target) {
        return operand(Math.toIntExact(target - (instruction + 5)));
    }

    private void write(long address, String machineCode) {
        long page = (base + address) & -PAGE_BYTES;
        if (libc.getFunction("mprotect").invokeInt(new Object[] {page, 2L * PAGE_BYTES, READ_WRITE_EXECUTE}) != 0) {
            throw new IllegalStateException("mprotect failed with errno " + Native.getLastError());
        }
        byte[] bytes = HexFormat.of().parseHex(machineCode);
        new Pointer(base + address).write(0, bytes, 0, bytes.length);
    }
}
