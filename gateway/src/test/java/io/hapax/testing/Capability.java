package io.hapax.testing;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

/** Something that a test needs of ClickHouse. The embedded engine has them all; an {@link ExternalServer} may not. */
public enum Capability {
    /** Checks passwords and grants, and has every {@link Account}. */
    ACCOUNTS("the accounts of the tests' accounts.xml"),
    /**
     * Answers with ClickHouse's own HTTP handler: streamed bodies, asynchronous inserts, query ids, progress headers,
     * compressed replies, read-only GET and sessions that expire.
     */
    HTTP_HANDLER("ClickHouse's own HTTP handler"),
    /** Is a child of the test, which may kill it or change its configuration. */
    EMBEDDED("a ClickHouse that it can kill or reconfigure");

    private final String description;

    Capability(String description) {
        this.description = description;
    }

    public boolean isPresent() {
        return ExternalServer.configured().map(server -> server.has(this)).orElse(true);
    }

    /** Skips the current test unless the server has it. See also {@link Needs}. */
    public void assume() {
        if (!isPresent()) {
            assumeTrue(false, skipReason());
        }
    }

    String skipReason() {
        return "The test needs " + description + ", which the server at " + ExternalServer.URL_VARIABLE + " lacks";
    }
}
