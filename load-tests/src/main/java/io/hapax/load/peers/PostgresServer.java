package io.hapax.load.peers;

import io.hapax.load.rig.Child;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** A PostgreSQL with memory for all its rows, which never waits for the disk. */
final class PostgresServer {
    private PostgresServer() {}

    /** Returns once it takes connections. */
    static Child start(Path directory, int port, String password) throws IOException, InterruptedException {
        Path secret = Files.writeString(directory.resolve("password"), password);
        var asOwner = new ArrayList<String>();
        // It refuses to run as root.
        if (System.getProperty("user.name", "").equals("root")) {
            var owner =
                    directory.getFileSystem().getUserPrincipalLookupService().lookupPrincipalByName("postgres");
            Files.setOwner(directory, owner);
            Files.setOwner(secret, owner);
            asOwner.addAll(List.of("setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups"));
        }
        Files.setPosixFilePermissions(directory, PosixFilePermissions.fromString("rwx------"));
        String initdb = "initdb -D data -U postgres --pwfile=password --auth=scram-sha-256 --locale=C --no-sync";
        new Child(directory.resolve("initdb.log"), words(asOwner, initdb), Map.of()).join();
        String postgres = """
                postgres -D data -h 127.0.0.1 -p %d --unix_socket_directories= --shared_buffers=2GB \
                --maintenance_work_mem=1GB --max_wal_size=16GB --checkpoint_timeout=1h --wal_level=minimal \
                --max_wal_senders=0 --fsync=off --jit=off""".formatted(port);
        Child server = new Child(directory.resolve("store.log"), words(asOwner, postgres), Map.of());
        try {
            server.await(() -> {
                PostgresIndex.connect(port, password).close();
                return true;
            });
        } catch (IOException | InterruptedException | RuntimeException failure) {
            server.kill();
            throw failure;
        }
        return server;
    }

    private static List<String> words(List<String> prefix, String command) {
        return Stream.concat(prefix.stream(), Stream.of(command.split(" ", -1))).toList();
    }
}
