package io.hapax.testing;

import java.io.IOException;

/** Signals that Java cannot send by itself. */
public enum Signal {
    TERM,
    KILL,
    STOP,
    CONT;

    public void sendTo(long pid) throws IOException {
        Process kill = new ProcessBuilder("sh", "-c", "kill -s " + name() + " " + pid).start();
        if (kill.onExit().join().exitValue() != 0) {
            throw new IOException("Process " + pid + " did not get SIG" + name());
        }
    }
}
