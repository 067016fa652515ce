package io.hapax.load.peers;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** A way to keep duplicates out of ClickHouse without Hapax. */
public enum Peer {
    REDIS("Redis set", "redis-server"),
    ROCKSDB("RocksDB", ""),
    POSTGRESQL("PostgreSQL unique index", "initdb"),
    MONGODB("MongoDB unique index", "mongod"),
    ANTI_JOIN("Anti-join in ClickHouse", "");

    private final String title;
    private final String program;

    Peer(String title, String program) {
        this.title = title;
        this.program = program;
    }

    public String title() {
        return title;
    }

    public boolean isInstalled() {
        String path = System.getenv().getOrDefault("PATH", "");
        return program.isEmpty()
                || Arrays.stream(path.split(File.pathSeparator, -1))
                        .anyMatch(directory -> Files.isExecutable(Path.of(directory, program)));
    }
}
