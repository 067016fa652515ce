package io.hapax.simulation;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;

/** A machine that starts its gateway again whenever it has ended, with whatever has become of the files. */
final class Host {
    private final World world;
    private final Path directory;
    private final Function<Path, Gateway> launcher;
    private Map<Path, byte[]> backup = Map.of();
    private Gateway gateway;

    Host(World world, Path directory, Function<Path, Gateway> launcher) {
        this.world = world;
        this.directory = directory;
        this.launcher = launcher;
    }

    /** Empty while nothing here answers. */
    Optional<Gateway> gateway() {
        return alive().filter(running -> !running.process.isFrozen());
    }

    Optional<Gateway> alive() {
        return Optional.ofNullable(gateway).filter(running -> running.process.isAlive());
    }

    void start() {
        gateway = launcher.apply(directory);
        gateway.start();
    }

    void kill() {
        alive().ifPresent(running -> {
            world.timeline.note("%s ends", running.name);
            running.process.kill();
            world.timeline.after(
                    world.dice.upToMillis(world.dice.oneOf(5, 3_000)).plusNanos(1), this::restart);
        });
    }

    /** SIGTERM. The check runs just before the process ends. */
    void close(Consumer<Gateway> check) {
        gateway().filter(running -> !running.closing).ifPresent(running -> {
            running.closing = true;
            running.process.spawn(() -> {
                running.close();
                check.accept(running);
                kill();
            });
        });
    }

    private void restart() {
        if (world.strikes(Fault.DAMAGED_FILES, 0.6) && Files.exists(directory)) {
            try {
                damageFiles();
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
        start();
    }

    private void damageFiles() throws IOException {
        Map<Path, byte[]> files = new TreeMap<>();
        try (Stream<Path> listing = Files.walk(directory)) {
            for (Path file : listing.filter(Files::isRegularFile).toList()) {
                files.put(file, Files.readAllBytes(file));
                Files.delete(file);
            }
        }
        Map<Path, byte[]> damaged = world.dice.chance(0.3) ? backup : files;
        backup = files;
        for (var file : damaged.entrySet()) {
            if (!world.dice.chance(0.15)) {
                Files.createDirectories(file.getKey().getParent());
                Files.write(file.getKey(), world.dice.chance(0.3) ? spoil(file.getValue()) : file.getValue());
            }
        }
    }

    /** Only the first bytes of a file are in use. */
    private byte[] spoil(byte[] bytes) {
        if (bytes.length == 0) {
            return bytes;
        }
        int at = world.dice.below(Math.min(bytes.length, 200));
        byte[] spoilt = Arrays.copyOf(bytes, world.dice.chance(0.5) ? at + 1 : bytes.length);
        spoilt[at] ^= (byte) (1 << world.dice.below(Byte.SIZE));
        return spoilt;
    }
}
