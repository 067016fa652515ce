package io.hapax.admin;

import java.io.IOException;

/** Refuses an admin call with an HTTP status. */
final class AdminException extends IOException {
    private static final long serialVersionUID = 1;

    final int status;

    AdminException(int status, String reason) {
        super(reason);
        this.status = status;
    }
}
