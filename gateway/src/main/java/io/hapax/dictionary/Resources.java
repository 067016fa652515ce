package io.hapax.dictionary;

import java.io.Closeable;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Things that are closed together, each even if another fails to close. */
final class Resources implements Closeable {
    private final List<Closeable> resources = new ArrayList<>();

    <T extends Closeable> T add(T resource) {
        resources.add(resource);
        return resource;
    }

    void closeAfter(Throwable failure) {
        for (Closeable resource : resources) {
            try {
                resource.close();
            } catch (IOException e) {
                failure.addSuppressed(e);
            }
        }
    }

    @Override
    public void close() throws IOException {
        try {
            for (Closeable resource : resources) {
                resource.close();
            }
        } catch (IOException e) {
            closeAfter(e);
            throw e;
        }
    }
}
