/** Finds rows and their keys in the bytes of an insert, agreeing with ClickHouse or declining. */
@NullMarked
package io.hapax.scan;

import org.jspecify.annotations.NullMarked;
