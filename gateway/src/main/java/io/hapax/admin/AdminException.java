package io.hapax.admin;

import java.io.IOException;

/** A call that cannot be carried out as it was made. */
final class AdminException extends IOException {
    private static final long serialVersionUID = 1;

    final int status;

    AdminException(int status, String reason) {
        super(reason);
        this.status = status;
    }
}
