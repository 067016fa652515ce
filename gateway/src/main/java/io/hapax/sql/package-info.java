/** Reads clients' SQL, and quotes text for the gateway's own. */
@NullMarked
package io.hapax.sql;

import org.jspecify.annotations.NullMarked;
