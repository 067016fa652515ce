package io.hapax.store.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.sql.Tokenizer;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** The files of {@code schema/}, which are packed into the jar. */
public final class Scripts {
    private Scripts() {}

    /** The file's statements, or empty if there is no such file. */
    public static Optional<List<String>> read(String name) throws IOException {
        try (InputStream file = Scripts.class.getResourceAsStream("/schema/" + name)) {
            return file == null ? Optional.empty() : Optional.of(split(file.readAllBytes()));
        }
    }

    private static List<String> split(byte[] script) {
        var statements = new ArrayList<String>();
        var tokens = new Tokenizer(script, 0, script.length, true);
        for (tokens.next(); tokens.hasToken(); tokens.next()) {
            int start = tokens.start();
            while (tokens.hasToken() && !tokens.is(';')) {
                tokens.next();
            }
            statements.add(new String(script, start, tokens.previousEnd() - start, UTF_8));
        }
        return statements;
    }
}
