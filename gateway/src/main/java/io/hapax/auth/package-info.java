/** Logins and grant checks. ClickHouse decides both, under the client's own account. */
@NullMarked
package io.hapax.auth;

import org.jspecify.annotations.NullMarked;
