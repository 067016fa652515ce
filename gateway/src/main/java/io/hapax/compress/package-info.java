/** Decodes request bodies and encodes replies in every compression that ClickHouse speaks over HTTP. */
@NullMarked
package io.hapax.compress;

import org.jspecify.annotations.NullMarked;
